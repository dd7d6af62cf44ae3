# The live load against what `tipover check --format prometheus` says that the system can carry.
groups:
  - name: tipover
    rules:
      # The requests a second at each service, with a label `service`. Put your own counter here.
      - record: service:requests:rate5m
        expr: |
          sum by (service) (
            label_replace(rate(http_server_request_duration_seconds_count[5m]), "service", "$1", "job", "(?:.*/)?(.*)")
          )
      # It has no value unless every service that the model's clients call has one.
      - record: model:requests:rate5m
        expr: |
          sum by (model) (max by (model, service) (tipover_entry) * on (service) group_left service:requests:rate5m)
          unless on (model) (tipover_entry unless on (service) service:requests:rate5m)

      - alert: TipoverNearTheTipLoad
        expr: model:requests:rate5m / max by (model) (tipover_tip_load_per_second) > 0.8
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.model }} is at {{ $value | humanizePercentage }} of the load at which it falls over unaided."
      - alert: TipoverAboveTheExitLoad
        expr: model:requests:rate5m / max by (model) (tipover_exit_load_per_second) > 1
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.model }} is at {{ $value | humanize }} times the load at which it recovers by itself."
      - alert: TipoverModelLoadIsOutOfDate
        expr: model:requests:rate5m / max by (model) (tipover_model_load_per_second) > 1.2
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.model }} gets {{ $value | humanize }} times the load that it was checked at."
      - alert: TipoverCannotTell
        expr: |
          max by (model) (tipover_verdict{verdict="unknown"})
          or (max by (model) (tipover_verdict) unless model:requests:rate5m)
          or absent(tipover_verdict)
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "{{ or $labels.model \"tipover\" }} has no verdict or no live load, so its other alerts are silent."
      - alert: TipoverHasNotRun
        expr: time() - push_time_seconds{job="tipover"} > 3 * 3600
        labels: {severity: ticket}
        annotations:
          summary: "The last check was {{ $value | humanizeDuration }} ago."
