// The monthly report. Everything comes from dashboard/reports/sheet.py as data, so it is shown as text.
#let report = json(bytes(sys.inputs.report))
#let (ink, muted, line-colour, wash) = (rgb("#171c26"), rgb("#5d6676"), rgb("#dde1e7"), rgb("#f3f5f8"))
#let (paid, good, bad) = (rgb("#2a7fc1"), rgb("#087a58"), rgb("#b8430a"))

#set document(title: report.project + ": " + report.title, author: "Cachemeter")
#set text(font: ("Noto Sans", "Noto Sans Arabic", "Noto Sans Devanagari", "Noto Sans Thai", "Noto Sans CJK TC"), size: 9pt, fill: ink)
#set page(paper: "a4", margin: (x: 18mm, y: 20mm), footer: context text(7.5pt, muted)[
  #report.project · #report.title #h(1fr) #counter(page).display("1 of 1", both: true)
])
#show heading: it => block(above: 20pt, below: 8pt, sticky: true, text(11pt, weight: 600, it.body))

// Long names, such as ARNs, have no spaces to break at.
#let breakable(name) = name.replace(regex("[A-Za-z0-9:._]{40}"), found => found.text + "\u{200b}")

#let listing(data) = {
  heading(data.title)
  if data.note != "" { block(sticky: true, text(8pt, muted, data.note)) }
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

#let daily-chart = layout(size => {
  let (height, left-edge) = (110pt, 38pt)
  let highest = calc.max(0.01, ..report.days.map(day => if day.cost == none { 0 } else { day.cost }))
  let unit = calc.pow(10.0, calc.floor(calc.log(highest / 4)))
  let step = (1, 2, 5, 10).map(factor => factor * unit).find(step => step * 4 >= highest)
  let ticks = calc.ceil(highest / step)
  let scale(usd) = height * usd / (ticks * step)
  let slot = (size.width - left-edge) / report.days.len()
  box(width: 100%, height: height + 14pt, {
    for tick in range(ticks + 1) {
      let y = height - scale(tick * step)
      place(dx: left-edge, dy: y, line(length: size.width - left-edge, stroke: 0.4pt + line-colour))
      place(dy: y - 3pt, box(width: left-edge - 5pt, align(right, text(7pt, muted, "$" + str(calc.round(tick * step, digits: 3))))))
    }
    for (index, day) in report.days.enumerate() {
      let x = left-edge + index * slot
      if day.cost != none {
        place(dx: x + slot * 0.15, dy: height - scale(day.cost), rect(width: slot * 0.7, height: scale(day.cost), fill: paid))
      }
      place(dx: x, dy: height + 5pt, box(width: slot, align(center, text(7pt, muted, str(day.day)))))
    }
  })
})

#let waterfall(bars) = {
  let widest = calc.max(0.01, ..bars.map(bar => bar.end))
  let lowest = calc.min(0, ..bars.map(bar => bar.end))
  let share(usd) = 100% * usd / (widest - lowest)
  let cells = ()
  for (index, bar) in bars.enumerate() {
    let is-total = index in (0, bars.len() - 1)
    let colour = if is-total { paid } else if bar.end > bar.start { bad } else { good }
    let weight = if is-total { 600 } else { 400 }
    let shape = rect(width: share(calc.abs(bar.end - bar.start)), height: 8pt, fill: colour)
    let drawn = box(width: 100%, height: 8pt, place(left, dx: share(calc.min(bar.start, bar.end) - lowest), shape))
    cells += (text(weight: weight, bar.name), text(weight: weight, bar.amount), drawn)
  }
  grid(columns: (auto, auto, 1fr), column-gutter: 14pt, row-gutter: 5pt, align: (left + horizon, right + horizon, left), ..cells)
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
  #daily-chart
]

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
