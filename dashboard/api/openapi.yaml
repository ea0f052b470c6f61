info:
  title: Cachemeter
  version: "1"
  description: "Send a key in the header Authorization: Bearer KEY. Sending needs the scope write or all, and reading needs read or all."

x-shared:
  errors: &errors
    "400": {$ref: "#/components/responses/Unreadable"}
    "401": {$ref: "#/components/responses/NoKey"}
    "403": {$ref: "#/components/responses/WrongScope"}
    "503": {$ref: "#/components/responses/DatabaseAway"}
  key: &key [{ReadKey: []}]
  receipts: &receipts
    <<: *errors
    "200": {description: Committed., content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
    "408": {$ref: "#/components/responses/Stalled"}
    "413": {$ref: "#/components/responses/TooLarge"}
    "422": {description: Every record was rejected., content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
  otlp: &otlp
    security: *key
    requestBody:
      required: true
      content: &otlp_content {application/json: {schema: {type: object}}, application/x-protobuf: {}}
    responses:
      "200": {description: Committed. partialSuccess counts what was rejected., content: *otlp_content}
      "400": {description: The body is unreadable., content: *otlp_content}
      "401": {description: "The key is missing, unknown or revoked.", content: *otlp_content}
      "403": {description: The key's scope does not allow sending., content: *otlp_content}
      "408": {$ref: "#/components/responses/Stalled"}
      "413": {description: The body is over a limit., content: *otlp_content}
      "415": {description: The content type is neither of the two., content: *otlp_content}
      "503": {description: The database is away. Retry-After says when to try again., content: *otlp_content}
  working: &working
    description: A job is computing it. Ask again.
    content: {application/json: {schema: {type: object, properties: {pending: {type: boolean}, progress: {type: number}}}}}
  count: &count {type: integer, minimum: 0}
  text: &text {type: [string, "null"], maxLength: 256}
  maybe_count: &maybe_count {type: [integer, "null"]}
  money: &money {$ref: "#/components/schemas/Money"}
  maybe_money: &maybe_money {anyOf: [*money, {type: "null"}]}
  rate: &rate {type: [number, "null"], minimum: 0, maximum: 1}
  tokens: &tokens {$ref: "#/components/schemas/Tokens"}
  pending: &pending {type: boolean, description: An accepted call or a price change is not yet in the figures.}
  rows: &rows {type: array, items: {$ref: "#/components/schemas/ReportRow"}}
  error: &error {application/json: {schema: {$ref: "#/components/schemas/Error"}}}

paths:
  /api/v1/usage:
    post:
      summary: Store calls. The body may be gzipped.
      security: *key
      requestBody:
        required: true
        content:
          application/json:
            schema: {anyOf: [{$ref: "#/components/schemas/Record"}, {type: array, maxItems: 10000, items: {$ref: "#/components/schemas/Record"}}]}
            example: {id: msg_01, model: claude-sonnet-4-6, usage: {input_tokens: 2000, cache_read_input_tokens: 13900, output_tokens: 350}}
          application/x-ndjson: {}
      responses: *receipts
  /api/v1/litellm:
    post:
      summary: Store calls from LiteLLM's generic API callback.
      security: *key
      requestBody:
        required: true
        content: {application/json: {schema: {anyOf: [{type: object}, {type: array, items: {type: object}}]}}}
      responses: *receipts
  /v1/traces:
    post: {<<: *otlp, summary: Store the model calls among OTLP/HTTP spans.}
  /v1/logs:
    post: {<<: *otlp, summary: Store the model calls among OTLP/HTTP log events.}
  /api/v1/summary:
    get:
      summary: The figures for a range.
      responses:
        <<: *errors
        "200": {description: The figures., content: {application/json: {schema: {$ref: "#/components/schemas/Summary"}}}}
  /api/v1/series:
    get:
      summary: The figures for each hour, day or month that has calls.
      responses:
        <<: *errors
        "200": {description: Oldest first., content: {application/json: {schema: {$ref: "#/components/schemas/Series"}}}}
  /api/v1/query:
    get:
      summary: The figures for each group of calls, the rest, and the total.
      responses:
        <<: *errors
        "200": {description: The first groups., content: {application/json: {schema: {$ref: "#/components/schemas/Groups"}}}}
  /api/v1/calls:
    get:
      summary: Calls with their cost and outcome.
      responses:
        <<: *errors
        "200": {description: Newest first., content: {application/json: {schema: {$ref: "#/components/schemas/Calls"}}}}
  /api/v1/changes:
    get:
      summary: Why a range cost more or less than an earlier one.
      responses:
        <<: *errors
        "200": {description: The causes., content: {application/json: {schema: {$ref: "#/components/schemas/Changes"}}}}
  /api/v1/conversations:
    get:
      summary: Conversations with the figures of their calls in the range.
      responses:
        <<: *errors
        "200": {description: One page., content: {application/json: {schema: {$ref: "#/components/schemas/Conversations"}}}}
  /api/v1/compare:
    get:
      summary: What a release, or the days after a date, saved.
      responses:
        <<: *errors
        "200": {description: Both sides., content: {application/json: {schema: {$ref: "#/components/schemas/Comparison"}}}}
  /api/v1/alerts:
    get:
      summary: Alerts and their rules.
      responses:
        <<: *errors
        "200": {description: Those that are firing come first., content: {application/json: {schema: {$ref: "#/components/schemas/Alerts"}}}}
  /api/v1/reconciliation:
    get:
      summary: The provider's bill beside our cost, by UTC day, provider and model.
      responses:
        <<: *errors
        "200": {description: Both sides and their difference., content: {application/json: {schema: {$ref: "#/components/schemas/Reconciliation"}}}}
  /api/v1/export:
    get:
      summary: Calls as records that import reads back.
      responses:
        <<: *errors
        "200": {description: A Record on each line., content: {application/x-ndjson: {}}}
  /api/v1/replay:
    get:
      summary: What the calls would have cost under each caching policy.
      responses:
        <<: *errors
        "200": {description: The replay., content: {application/json: {schema: {$ref: "#/components/schemas/Replay"}}}}
        "202": *working
  /api/v1/advice:
    get:
      summary: The decision flow's steps and findings, by default for the last 30 days.
      responses:
        <<: *errors
        "200": {description: The advice., content: {application/json: {schema: {$ref: "#/components/schemas/Advice"}}}}
        "202": *working
  /api/v1/reports/{month}:
    get:
      summary: A month's savings report.
      responses:
        <<: *errors
        "200": {description: The report., content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}, text/csv: {}, application/pdf: {}}}
        "404": {description: There is no such revision or file type., content: *error}
  /metrics:
    get:
      summary: Totals for Prometheus.
      security: *key
      responses: {<<: *errors, "200": {description: Gauges., content: {text/plain: {}}}}
  /healthz:
    get:
      summary: Whether the database answers. It needs no key.
      responses:
        "200": {description: It does., content: {application/json: {schema: {type: object, properties: {status: {type: string}}}}}}
        "503": {$ref: "#/components/responses/DatabaseAway"}

components:
  securitySchemes:
    ReadKey: {type: http, scheme: bearer}
  responses:
    Unreadable: {description: The body or a parameter is unreadable., content: *error}
    NoKey: {description: "The key is missing, unknown or revoked.", content: *error}
    WrongScope: {description: The key's scope does not allow this., content: *error}
    Stalled: {description: The body stopped arriving., content: *error}
    TooLarge: {description: The body is over a limit., content: *error}
    DatabaseAway: {description: The database is away. Retry-After says when to try again., content: *error}
  schemas:
    Record:
      description: One model call. Other fields are dropped.
      type: object
      properties:
        model: {<<: *text, description: "Required, here or in the response."}
        usage: {type: object, description: The provider's or framework's own usage block.}
        response: {type: [object, array], description: "In place of usage: a whole response, or a stream's events."}
        id: {<<: *text, description: "A repeat within the project is the same call, unless it is over an hour away and differs."}
        request_id: {<<: *text, description: "The provider's id of the request. It never joins two calls that have ids of one kind."}
        undated: {description: "True if the timestamp is only when the call was received."}
        unfinished: {description: "True if the reply broke off, so that its output count is a placeholder."}
        timestamp: {type: [string, number, "null"], description: "The request's start: ISO 8601, or Unix seconds or milliseconds."}
        provider: *text
        app: *text
        app_from: {enum: [option, folder, null], description: "Set by imports, whose app never moves a stored call."}
        conversation: *text
        agent: *text
        user: *text
        release: *text
        tags: {type: object, maxProperties: 20, additionalProperties: *text}
        ttl: {enum: [5m, 30m, 1h, 12h, null], description: For writes whose usage block does not say.}
        duration_ms: {type: number, minimum: 0}
        first_token_ms: {type: number, minimum: 0}
        diagnostics: {type: object, description: The provider's cache diagnostics.}
        segments:
          description: Fingerprints, in prompt order.
          type: array
          maxItems: 16
          items:
            type: object
            required: [name, hash]
            properties:
              name: *text
              hash: *text
              tokens: *count
              extends: *text
              scheme: {<<: *text, description: "The version, form and key that made the hashes."}
              whole: *text
              count: *count
              extends_count: *count
              blocks: {type: string, description: Short hashes that locate a change.}
              names: {type: array, maxItems: 512, items: {type: string, maxLength: 128}}
        kind: {enum: [warmup, keep_warm, null]}
        compacted: {type: boolean}
        coding_agent: {<<: *text, description: "The program that wrote the request, such as claude_code or codex."}
    Receipt:
      description: What became of each record that was sent.
      type: object
      required: [accepted, duplicates, rejected]
      properties:
        accepted: *count
        duplicates: *count
        kept_app: {<<: *count, description: Repeats that an import would have put in another app.}
        skipped: {<<: *count, description: Items that are not model calls.}
        rejected: {type: array, items: {type: object, required: [index, error], properties: {index: *count, error: {type: string}}}}
    Error: {description: Why a request was refused., type: object, required: [error], properties: {error: {type: string}}}
    Money: {description: "US dollars, as an exact decimal string.", type: string, pattern: '^-?\d+(\.\d+)?$'}
    Tokens:
      description: Disjoint counts.
      type: object
      required: [fresh, read, write, output]
      properties: {fresh: *count, read: *count, write: *count, output: *count}
    Figures:
      description: Counts and dollars for a set of calls.
      type: object
      required: [calls, unpriced_calls, tokens, hit_rate, call_hit_rate, cost_usd, uncached_cost_usd, savings_usd, lost_usd, outcomes]
      properties:
        calls: *count
        unpriced_calls: {<<: *count, description: Calls that the dollars leave out.}
        no_read_rate_calls: {<<: *count, description: Calls that the savings leave out.}
        tokens: *tokens
        hit_rate: {<<: *rate, description: Read tokens over prompt tokens.}
        call_hit_rate: {<<: *rate, description: The share of calls that read anything.}
        cost_usd: *money
        uncached_cost_usd: *money
        savings_usd: *money
        lost_usd: *money
        compaction_usd: *money
        unread_writes: {type: object, properties: {tokens: *count, premium_usd: *money}}
        warming: {type: object, properties: {calls: *count, cost_usd: *money, saved_usd: *money}}
        billed: {type: object, properties: {calls: *count, billed_usd: *money, cost_usd: *money}}
        outcomes: {type: object, additionalProperties: {type: object, properties: {calls: *count, lost_tokens: *count, lost_usd: *money}}}
    Summary: {allOf: [{$ref: "#/components/schemas/Figures"}], required: [pending], properties: {pending: *pending}}
    Interval: {allOf: [{$ref: "#/components/schemas/Figures"}], required: [start], properties: {start: {type: string}}}
    Series:
      description: Intervals in time order.
      type: object
      required: [pending, results]
      properties: {pending: *pending, results: {type: array, items: {$ref: "#/components/schemas/Interval"}}}
    Group:
      allOf: [{$ref: "#/components/schemas/Figures"}]
      required: [group]
      properties: {group: {type: object, additionalProperties: *text, description: "Its value for each name in group_by, or null."}}
    Rest:
      allOf: [{$ref: "#/components/schemas/Figures"}]
      properties: {groups: {<<: *count, description: How many groups it adds up.}}
    Groups:
      description: The results and the rest add up to the total exactly.
      type: object
      required: [pending, results, rest, total]
      properties:
        pending: *pending
        results: {type: array, items: {$ref: "#/components/schemas/Group"}}
        rest: {$ref: "#/components/schemas/Rest"}
        total: {$ref: "#/components/schemas/Figures"}
    Call:
      description: Dollars are null if it is unpriced, and the outcome is null while it is pending.
      type: object
      required: [id, timestamp, model, app, tokens, cost_usd, outcome, certainty, lost_tokens, lost_usd]
      properties:
        id: *text
        request_id: *text
        timestamp: {type: string, format: date-time}
        model: *text
        provider: {type: [string, "null"]}
        app: *text
        conversation: *text
        agent: *text
        user: *text
        release: *text
        kind: *text
        coding_agent: *text
        tags: {type: object, additionalProperties: *text}
        service_tier: *text
        region: *text
        upstream_provider: *text
        searches: *maybe_count
        duration_ms: *maybe_count
        first_token_ms: *maybe_count
        tokens: *tokens
        adjustment: {<<: *text, description: "How counts that contradicted each other were settled, or what is missing or was left out."}
        doubts:
          type: array
          description: Reasons to doubt its dollars.
          items: {enum: [set_aside, bill_differs, total_differs, output_understated, adjusted, ttl_unstated, records_disagree]}
        source: {<<: *text, description: The instrumentor or gateway that saw the call.}
        cost_usd: *maybe_money
        uncached_cost_usd: *maybe_money
        savings_usd: *maybe_money
        billed_usd: *maybe_money
        outcome: {enum: [hit, ttl_expired, prefix_changed, parallel_start, model_switched, unexplained, compacted, cold_start, not_cached, too_short, unknown, null]}
        certainty: {enum: [confirmed, likely, null]}
        changed: *text
        changed_at:
          description: Where fingerprints place the change.
          type: array
          maxItems: 10
          items:
            type: object
            properties:
              change: {enum: [added, removed, moved, edited]}
              position: *count
              last_position: *count
              moved_from: *maybe_count
              name: *text
              from_token: *maybe_count
              to_token: *maybe_count
        gap_seconds: {type: [number, "null"]}
        lost_tokens: *maybe_count
        lost_usd: *maybe_money
        unread_tokens: *maybe_count
    Calls:
      description: One page of calls.
      type: object
      required: [pending, results, next]
      properties:
        pending: *pending
        results: {type: array, items: {$ref: "#/components/schemas/Call"}}
        next: {type: [string, "null"], description: The cursor for more.}
    Mover:
      description: One app's part in one cause.
      type: object
      required: [app, effect, usd]
      properties:
        app: *text
        effect: {enum: [volume, model_mix, prompt_size, output_size, caching, prices]}
        usd: *money
        model: {<<: *text, description: "The model that calls moved to, or that most of the effect is on."}
        cause: {<<: *text, description: The outcome behind most of a change in caching.}
        since: {<<: *text, description: "The day on which it began, where the calls show one."}
        release: {<<: *text, description: The release that it began with.}
    Change:
      description: The effects add up to current_usd less previous_usd exactly.
      type: object
      required: [previous_usd, current_usd, effects, movers]
      properties:
        from: {type: string}
        to: {type: string}
        previous_from: {type: string}
        previous_to: {type: string}
        previous_usd: *money
        current_usd: *money
        effects: {type: object, properties: {volume: *money, model_mix: *money, prompt_size: *money, output_size: *money, caching: *money, prices: *money}}
        movers: {type: array, items: {$ref: "#/components/schemas/Mover"}, description: Largest first.}
        sentence: {type: string}
        caveats: {type: array, items: {type: string}}
    Changes: {allOf: [{$ref: "#/components/schemas/Change"}], required: [pending], properties: {pending: *pending}}
    Conversation:
      description: The figures are of the selected calls alone.
      type: object
      properties:
        conversation: *text
        app: *text
        first_at: {type: string}
        last_at: {type: string}
        calls: *count
        all_calls: {<<: *count, description: With those outside the range and filters.}
        misses: *count
        hit_rate: *rate
        cost_usd: *money
        lost_usd: *money
    Conversations:
      description: One page of conversations.
      type: object
      required: [pending, count, results, next]
      properties:
        pending: *pending
        count: *count
        results: {type: array, items: {$ref: "#/components/schemas/Conversation"}}
        next: {type: [string, "null"], description: The cursor for more.}
    Comparison:
      description: The savings are null unless an app has calls on both sides.
      type: object
      required: [pending, apps]
      properties:
        pending: *pending
        moment: *text
        earlier_release: *text
        apps: {type: array, items: *text}
        before: &side {type: [object, "null"], properties: {calls: *count, tokens: *tokens, hit_rate: *rate, cost_usd: *money, left_out: {type: object}}}
        after: *side
        saved_usd: {type: [object, "null"], additionalProperties: *money, description: "For as many calls, by cause."}
        saved_per_1000_calls_usd: {<<: *maybe_money, description: By caching alone.}
        causes: {type: [array, "null"], items: {type: object, properties: {outcome: *text, before_per_1000_calls_usd: *money, after_per_1000_calls_usd: *money}}}
        predicted: {type: [array, "null"], items: {type: object, properties: {title: {type: string}, app: *text, per_1000_calls_usd: *money}}, description: Null while the earlier calls are replayed.}
    Alert:
      description: One incident.
      type: object
      properties:
        id: {type: integer}
        state: {enum: [firing, resolved, switched_off, expired]}
        rule: {type: string}
        rules: {type: array, items: {type: string}, description: Every rule that the fault tripped.}
        app: *text
        title: {type: string}
        what: {type: string}
        firing: {type: boolean}
        since: {type: string}
        fired_at: {type: string}
        resolved_at: *text
        usd_per_day: *maybe_money
        cause: *text
        release: *text
        fix: {type: [string, "null"]}
    Alerts:
      description: Those that were firing at some time in the range.
      type: object
      required: [pending, firing, count, results, rules]
      properties:
        pending: *pending
        firing: *count
        count: *count
        results: {type: array, items: {$ref: "#/components/schemas/Alert"}}
        rules: {type: array, items: {type: object, properties: {rule: {type: string}, title: {type: string}, unit: {type: string}, default: *text, settings: {type: array, items: {type: object}}}}}
    Policies:
      description: The cost of the same calls under each caching policy.
      type: object
      required: [actual_usd, best, policies]
      properties:
        calls: *count
        actual_usd: *money
        replayed_actual_usd: *money
        best: {enum: [none, 5m, 1h, keep_warm]}
        change_nothing: {type: boolean}
        policies: {type: object, additionalProperties: {type: object, properties: {cost_usd: *money, low_usd: *money, high_usd: *money, ttl: {type: string}, max_pings: *count}}}
    Replay:
      allOf: [{$ref: "#/components/schemas/Policies"}]
      properties: {pending: *pending, unpriced_calls: *count, apps: {type: object, additionalProperties: {$ref: "#/components/schemas/AppReplay"}}}
    AppReplay:
      allOf: [{$ref: "#/components/schemas/Policies"}]
      properties:
        audience: {enum: [developer, coding_agent]}
        sessions: {anyOf: [{$ref: "#/components/schemas/Sessions"}, {type: "null"}], description: For a coding agent's app.}
    Sessions:
      description: What a coding agent's sessions would have cost under each compaction window, and what switches lost.
      type: object
      properties:
        coding_agents: {type: array, items: *text}
        subscription: {type: [boolean, "null"]}
        compaction: {type: [object, "null"], properties: {after: *count, kept: *count, summary: *count, read_again: *count, seen: *count}}
        windows: {type: array, items: {type: object, properties: {window: *count, cost_usd: *money, low_usd: *money, high_usd: *money, saving_usd: *money, extra_compactions: {type: integer}}}}
        switches: {type: array, items: {type: object, properties: {key: {type: string}, calls: *count, lost_usd: *money}}}
    Finding:
      description: One fault in an app's use of the cache, and what fixing it saves.
      type: object
      required: [key, app, monthly_saving_usd]
      properties:
        key: {type: string}
        app: *text
        audience: {enum: [developer, coding_agent]}
        saving_usd: {<<: *money, description: "In the range, on top of the app's findings before this one."}
        monthly_saving_usd: *money
        monthly_low_usd: *money
        monthly_high_usd: *money
        up_to: {type: boolean, description: The saving is a ceiling.}
        title: {type: string}
        evidence: {type: string}
        fix: {type: string}
        snippet: {type: string, description: "Python that makes the change, or the lines for a coding agent's settings."}
        settings: {type: array, items: {type: object, properties: {coding_agent: *text, title: *text, file: *text, snippet: {type: string}}}, description: The file and the lines for each coding agent.}
        window: {<<: *maybe_count, description: "For a coding agent: the prompt size to compact at."}
        extra_compactions: {type: integer}
        thread: {enum: [main, subagents, null], description: Whose TTL to change.}
        ttl: *text
        note: {type: [string, "null"], description: What dollars mean on a subscription.}
    Advice:
      description: The branch of the decision flow, its steps and the findings.
      type: object
      required: [monthly_bill_usd, branch, steps, findings]
      properties:
        pending: *pending
        monthly_bill_usd: *money
        branch: {enum: [wait, basic, full]}
        days: {type: number}
        idle_days: *count
        little_data: {type: boolean}
        unpriced_calls: *count
        steps: {type: array, items: {type: object, properties: {key: {type: string}, status: {type: string}, monthly_saving_usd: *maybe_money}}}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
    BothSides:
      description: A provider's bill and our calls, for the days that the bill covers.
      type: object
      required: [billed_usd, cost_usd, coverage, difference_usd, parts, provider_sums]
      properties:
        billed_usd: {<<: *maybe_money, description: Null if the bill has no dollars.}
        cost_usd: {<<: *money, description: Of our calls.}
        coverage: {type: [number, "null"], minimum: 0, description: "Our tokens ÷ the provider's. Above 1 if we saw more, and null if the bill has no tokens."}
        difference_usd: {<<: *maybe_money, description: billed_usd − cost_usd.}
        parts: {type: object, properties: {unseen_usd: *money, rate_usd: *money, non_token_usd: *money, rounding_usd: *money, unexplained_usd: *money, usage_only_usd: *money}, description: They add up to the difference exactly.}
        calls: *count
        unpriced_calls: *count
        tokens: *tokens
        provider_sums: {type: object, properties: {tokens: {anyOf: [*tokens, {type: "null"}]}, hit_rate: *rate, cost_usd: *maybe_money, savings_usd: *maybe_money}, description: From the bill alone.}
    ReconciledDay:
      allOf: [{$ref: "#/components/schemas/BothSides"}]
      required: [day, provider, model]
      properties:
        day: {type: string, format: date}
        provider: {type: string}
        model: {type: [string, "null"], description: Without a snapshot's date. Null for sums that name no model.}
        cannot_tell: {enum: [unfinished, no_tokens, no_model, unpriced, not_charged, null], description: Why it has an unexplained part.}
    Reconciliation:
      allOf: [{$ref: "#/components/schemas/BothSides"}]
      required: [sentence, results]
      properties:
        pending: *pending
        from: {type: [string, "null"], description: The first UTC day. Null if the range has no bill.}
        to: {type: [string, "null"], description: The day after the last.}
        sentence: {type: string}
        explanation: {type: string}
        notes: {type: array, items: {type: string}}
        missing_days: {type: array, items: {type: object, properties: {day: {type: string}, provider: {type: string}}}}
        charges: {type: array, items: {type: object, properties: {provider: {type: string}, name: {type: string}, usd: *money}}, description: Those that are not tokens.}
        not_compared: {type: array, items: {type: object, properties: {provider: *text, days: {type: array, items: {type: string}}, calls: *count, cost_usd: *money}}, description: Our calls for which there is no bill. No other figure includes them.}
        discounts: {type: array, items: {type: object, properties: {provider: {type: string}, model: *text, from: {type: string}, percent: {type: string}}}, description: Those that would explain a steady difference of rates.}
        results: {type: array, items: {$ref: "#/components/schemas/ReconciledDay"}}
    ReportRow:
      description: One line of a report's table.
      type: object
      properties: {name: {type: string}, calls: *count, unpriced_calls: *count, tokens: *tokens, hit_rate: *rate, cost_usd: *money, uncached_cost_usd: *money, savings_usd: *money, lost_usd: *money}
    Report:
      allOf: [{$ref: "#/components/schemas/Summary"}]
      required: [month, days, by_app, by_model]
      properties:
        month: {type: string}
        tz: {type: string}
        complete: {type: boolean}
        revision: {<<: *maybe_count, description: Null for the current figures.}
        project_tz: {type: string, description: The project's zone when the report was made.}
        previous:
          allOf: [{$ref: "#/components/schemas/ReportRow"}]
          properties: {partial: {type: boolean, description: The month before has too few days to compare with.}}
        days: *rows
        by_app: *rows
        by_model: *rows
        by_tag: {type: object, additionalProperties: *rows}
        by_user: {<<: *rows, description: A report that was issued without it has none.}
        changes: {anyOf: [{$ref: "#/components/schemas/Change"}, {type: "null"}], description: Against the month before.}
        unpriced: *rows
        reconciliation: {anyOf: [{$ref: "#/components/schemas/Reconciliation"}, {type: "null"}], description: Null for a month with no bill.}
        recommendations: {type: [array, "null"], items: {$ref: "#/components/schemas/Finding"}, description: Null while a large month is replayed.}
