# Example alerts for a fleet of weir sensors, scraped by a job named "weir".
groups:
  - name: weir-network
    rules:
      - alert: WeirFlood
        expr: weir_suspects{kind="flood-target"} > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} sees a flood at {{ $value }} hosts"
          description: "On the sensor, `weir dump --last 60s --list suspects` names them."

      - alert: WeirScannersAboveBaseline
        expr: >
          weir_suspects{kind=~".+-scan"}
          > 5 + 3 * avg_over_time(weir_suspects{kind=~".+-scan"}[1d] offset 1h)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} names {{ $value }} {{ $labels.kind }} suspects"

      - alert: WeirPacketsAboveBaseline
        expr: >
          rate(weir_packets_total[5m])
          > 1000 + 4 * rate(weir_packets_total[1h] offset 1w)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} counts four times the packets of a week ago"

      - alert: WeirTriggerFired
        expr: increase(weir_triggers_fired_total[5m]) > 0
        labels: {severity: info}
        annotations:
          summary: "Trigger {{ $labels.trigger }} fired on {{ $labels.instance }}"

  - name: weir-services
    rules:
      - alert: WeirOutage
        expr: weir_incidents_open{kind="outage"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} sees {{ $value }} services that have stopped answering"
          description: "On the sensor, `weir dump --last 60s --list incidents` names them."

      - alert: WeirSlowServers
        expr: >
          histogram_quantile(0.5, rate(weir_response_seconds_bucket[5m])) > 0.5
          and increase(weir_response_seconds_count[5m]) > 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Servers behind {{ $labels.instance }} take {{ $value | humanizeDuration }} to answer"
          description: "On the sensor, `weir dump --last 60s --list services` names them."

      - alert: WeirPacketLoss
        expr: >
          (rate(weir_retransmitted_segments_total[5m]) - rate(weir_spurious_retransmissions_total[5m]))
          / rate(weir_segments_total[5m]) > 0.02
          and increase(weir_segments_total[5m]) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} sees {{ $value | humanizePercentage }} of segments lost"
          description: "On the sensor, `weir dump --last 60s --list services` names the services."

      - alert: WeirDnsFailing
        expr: >
          sum without (outcome) (rate(weir_dns_queries_total{outcome=~"refused|unanswered"}[5m]))
          / sum without (outcome) (rate(weir_dns_queries_total[5m])) > 0.2
          and sum without (outcome) (increase(weir_dns_queries_total[5m])) > 20
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the DNS queries at {{ $labels.instance }} fail"
          description: "On the sensor, `weir dump --last 60s --list services` names the resolver."

  - name: weir-health
    rules:
      - alert: WeirSensorDown
        expr: up{job="weir"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The sensor {{ $labels.instance }} does not answer"

      - alert: WeirSensorStalled
        expr: time() - weir_last_sample_timestamp_seconds > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has stopped reading its counters, or its clock is wrong"

      - alert: WeirInterfaceGone
        expr: weir_source_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has lost {{ $labels.source }}"

      - alert: WeirFeedFault
        expr: weir_feed_fault{fault!="silent"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The feed of {{ $labels.instance }} is {{ $labels.fault }}"
          description: "On the sensor, `weir dump --last 60s` gives the cure."

      - alert: WeirLinkSilent
        expr: rate(weir_source_packets_total[10m]) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "No packet reaches {{ $labels.source }} on {{ $labels.instance }}"

      - alert: WeirDroppingPackets
        expr: rate(weir_dropped_packets_total[5m]) > 0.01 * rate(weir_packets_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} loses over 1% of packets before they are counted"

      - alert: WeirHistoryLosingPeriods
        expr: increase(weir_history_lost_periods_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot store its history; look at its disk"

      - alert: WeirLosingNotices
        expr: increase(weir_notices_lost_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach a receiver of its notices"

      - alert: WeirExportLosingFlows
        expr: increase(weir_ipfix_lost_records_total[10m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach its IPFIX collector"
