// The monthly report. Everything comes from dashboard/reports/sheet.py as data, so it is shown as text.
#let report = json(bytes(sys.inputs.report))
#let (ink, muted, line-colour, wash) = (rgb("#171c26"), rgb("#5d6676"), rgb("#dde1e7"), rgb("#f3f5f8"))
// The charts' colours in the light theme of theme.css.
#let (paid, fresh, good, bad) = (rgb("#2a7fc1"), rgb("#9aa4b5"), rgb("#087a58"), rgb("#b8430a"))

// With no date of its own, an issued report's file is the same each time.
#set document(title: report.project + ": " + report.title, author: "Cachemeter", date: none)
#set text(font: ("Noto Sans", "Noto Sans Arabic", "Noto Sans Devanagari", "Noto Sans Thai", "Noto Sans CJK TC"), size: 9pt, fill: ink)
#set page(paper: "a4", margin: (x: 18mm, y: 20mm), footer: context text(7.5pt, muted)[
  #report.project · #report.title #h(1fr) #counter(page).display("1 of 1", both: true)
])
#show heading: it => block(above: 20pt, below: 8pt, sticky: true, text(11pt, weight: 600, it.body))

// Long names, such as ARNs, have no spaces to break at.
#let breakable(name) = name.replace(regex("[A-Za-z0-9:._]{40}"), found => found.text + "\u{200b}")

#let rows-of(data) = {
  let last = data.rows.len() + 1
  table(
    columns: (1fr,) * data.text_columns + (auto,) * (data.head.len() - data.text_columns),
    align: (x, y) => if x < data.text_columns { left } else { right },
    inset: (x, y) => (y: 5pt, left: if x == 0 { 0pt } else { 16pt }),
    stroke: (x, y) => if y > 0 { (top: if y == last { 0.7pt + ink } else { 0.4pt + line-colour }) },
    table.header(..data.head.map(name => text(8pt, muted, name))),
    ..data.rows.flatten().map(breakable),
    ..if data.total != none { data.total.map(cell => text(weight: 600, cell)) },
  )
}

#let listing(data) = {
  heading(data.title)
  if data.note != "" { block(sticky: true, text(8pt, muted, data.note)) }
  rows-of(data)
}

#let share(axis, usd) = 100% * (usd - axis.low) / (axis.high - axis.low)
#let tick-label(words) = text(7pt, muted, words)
#let grid-line = 0.4pt + line-colour

#let daily-chart(chart) = {
  let slot = 100% / chart.bars.len()
  let plot(body) = box(width: 100%, height: 110pt, body)
  let at-height(usd, side, body) = place(side, dy: 100% - share(chart.axis, usd), body)
  let amounts = box(width: 40pt, height: 110pt, for tick in chart.axis.ticks {
    at-height(tick.at, right, move(dy: -2.5pt, tick-label(tick.label)))
  })
  let bars = plot({
    for tick in chart.axis.ticks { at-height(tick.at, left, line(length: 100%, stroke: grid-line)) }
    for (index, bar) in chart.bars.enumerate() {
      if bar.usd != none {
        place(bottom, dx: (index + 0.125) * slot, rect(width: slot * 0.75, height: share(chart.axis, bar.usd), fill: paid))
      }
    }
  })
  let days = grid(columns: (1fr,) * chart.bars.len(), align: center, ..chart.bars.map(bar => tick-label(bar.label)))
  let legend = [#box(square(size: 5pt, fill: paid)) #tick-label("Cost")]
  grid(columns: (auto, 1fr), gutter: 6pt, [], legend, amounts, bars, [], days, [], align(center, tick-label("Day")))
}

#let waterfall(chart) = {
  let (axis, bars) = (chart.axis, chart.bars)
  let cells = ()
  for (index, bar) in bars.enumerate() {
    let is-total = index in (0, bars.len() - 1)
    let colour = if is-total { fresh } else if bar.end > bar.start { bad } else { good }
    let (low, high) = (bar.start, bar.end).sorted().map(usd => share(axis, usd))
    let drawn = box(width: 100%, height: 14pt, {
      for tick in axis.ticks { place(left + top, dx: share(axis, tick.at), line(angle: 90deg, length: 100%, stroke: grid-line)) }
      if index < bars.len() - 1 {
        place(left + top, dx: share(axis, bar.end), dy: 2pt, line(angle: 90deg, length: 24pt, stroke: 0.5pt + muted))
      }
      place(left + top, dx: low, dy: 2pt, rect(width: high - low, height: 10pt, fill: colour))
    })
    cells += (text(8pt, muted, bar.name), text(8pt, weight: 600, bar.amount), drawn)
  }
  let amounts = box(width: 100%, height: 12pt, for tick in axis.ticks {
    place(left + bottom, dx: share(axis, tick.at) - 25pt, box(width: 50pt, align(center, tick-label(tick.label))))
  })
  grid(columns: (auto, auto, 1fr), column-gutter: 10pt, align: (left + horizon, right + horizon, left), ..cells, [], [], amounts)
}

#text(9pt, muted)[Monthly savings report · #report.project]
#v(2pt)
#text(18pt, weight: 600, report.headline)

#text(10pt, report.summary)

#text(8pt, muted, report.status)
#v(6pt)
#block(fill: wash, radius: 5pt, inset: 12pt, grid(
  columns: (1fr,) * 4,
  ..report.tiles.map(tile => stack(
    spacing: 7pt, text(8pt, muted, tile.label), text(15pt, weight: 600, tile.value), text(7pt, muted, tile.change),
  )),
))

#if not report.is_unpriced [
  = Cost per day
  #block(breakable: false, daily-chart(report.days))
]

#if report.reconciliation != none {
  let bill = report.reconciliation
  block(breakable: false, above: 20pt)[
    = Against the providers' bill
    #text(weight: 600, bill.sentence) #breakable(bill.explanation) #text(muted, breakable(bill.note))
    #if bill.table != none { rows-of(bill.table) }
  ]
}

#if report.changes != none {
  block(breakable: false, above: 20pt)[
    = Why the bill changed
    #breakable(report.changes.sentence) #text(muted, report.changes.note)
    #waterfall(report.waterfall)
  ]
}

#v(8pt)
#grid(columns: (1fr, 1fr), column-gutter: 28pt, listing(report.origins), listing(report.losses))

= Top recommendations
#for entry in report.recommendations {
  block(breakable: false, below: 11pt)[
    #text(weight: 600, entry.title) #h(3pt) #text(muted, breakable(entry.app)) #h(1fr) #text(good, weight: 600, entry.amount) \
    #entry.evidence #entry.fix
  ]
}
#if report.recommendations.len() == 0 { report.no_recommendations }

#for data in report.breakdowns + report.appendix { block(breakable: data.rows.len() > 12, above: 20pt, listing(data)) }
