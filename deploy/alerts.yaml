# Prometheus rules, for a scrape job named chatkeep. Every process reports the same queues and
# lights, so those rules take the maximum.
groups:
  - name: chatkeep
    rules:
      - alert: ChatkeepDown
        expr: sum(up{job="chatkeep"}) == 0 or absent(up{job="chatkeep"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No process answers. Read its log, and run `chatkeep doctor`.

      - alert: ChatkeepProcessDown
        expr: up{job="chatkeep"} == 0 and on () sum(up{job="chatkeep"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is down, and the others do its work."

      - alert: ChatkeepNotAnswering
        expr: max by (part) (chatkeep_trouble{part=~"model|queue"}) == 2
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.part }} is failing. `chatkeep doctor` gives the cause and the remedy.

      - alert: ChatkeepBudgetSpent
        expr: max by (unit) (chatkeep_budget_used_ratio) >= 1
        labels: {severity: critical}
        annotations:
          summary: Today's budget of {{ $labels.unit }} is spent. Raise it, or nobody is answered until midnight UTC.

      - alert: ChatkeepBudgetLow
        expr: max by (unit) (chatkeep_budget_used_ratio) >= 0.8 < 1
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of today's budget of {{ $labels.unit }} is used. `chatkeep usage` says by whom."

      - alert: ChatkeepErrorReplies
        expr: |
          sum(increase(chatkeep_error_replies_total[15m])) >= 5
            and sum(rate(chatkeep_error_replies_total[15m])) > sum(rate(chatkeep_reply_seconds_count[15m])) / 4
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over one answer in five is an error. The admin page lists them under Replies.

      - alert: ChatkeepPartDown
        expr: chatkeep_up{part=~"store|telegram|slack|matrix"} == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use {{ $labels.part }}. The admin page says why."

      - alert: ChatkeepDegraded
        expr: chatkeep_up{part=~"redis|embeddings"} == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} works without {{ $labels.part }}. /readyz says why."

      - alert: ChatkeepMessagesWaiting
        expr: max(chatkeep_inbox_oldest_seconds) > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A message has waited over five minutes. Check the model and the platforms.

      - alert: ChatkeepSendsFailing
        expr: |
          sum by (platform) (rate(chatkeep_sends_total{outcome!="sent"}[10m]))
            / sum by (platform) (rate(chatkeep_sends_total[10m])) > 0.5
            and sum by (platform) (increase(chatkeep_sends_total{outcome!="sent"}[10m])) >= 10
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Most sends to {{ $labels.platform }} fail. The log's send_ events say why.

      - alert: ChatkeepModelFailing
        expr: |
          sum by (model) (rate(chatkeep_model_calls_total{outcome="error"}[10m]))
            / sum by (model) (rate(chatkeep_model_calls_total[10m])) > 0.5
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Most calls to {{ $labels.model }} fail. Run `chatkeep doctor`.

      - alert: ChatkeepKeyMissing
        expr: sum(chatkeep_events_total{outcome="key_missing"}) > 0
        labels: {severity: critical}
        annotations:
          summary: A person's key is missing. Put back the newest key store, and restart.

      - alert: ChatkeepSlowReplies
        expr: histogram_quantile(0.9, sum by (le) (rate(chatkeep_reply_seconds_bucket[10m]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One reply in ten takes over a minute. Check CHATKEEP_MAX_MODEL_CALLS.

      - alert: ChatkeepMessagesSetAside
        expr: max(chatkeep_set_aside) > 0
        labels: {severity: warning}
        annotations:
          summary: A message was set aside. Retry it from the admin page.

      - alert: ChatkeepUpkeepBehind
        expr: max(chatkeep_compaction_lag_seconds) > 6 * 3600 or max(chatkeep_trouble{part="background"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Facts, summaries or digests are not being made. The admin page says why.

      - alert: ChatkeepDeletionHeld
        expr: max(chatkeep_deletion_held) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The clock leapt or a lifetime was shortened. The admin page says what goes in a week.

      - alert: ChatkeepErasureOverdue
        expr: max(chatkeep_erasure_request_oldest_seconds) > 7 * 86400
        labels: {severity: warning}
        annotations:
          summary: Somebody asked to be erased over a week ago. The admin page lists them.
