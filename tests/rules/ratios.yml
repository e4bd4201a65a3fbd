rule_files: [../../config/prometheus/rules/*.yml]
tests:
  - name: a ratio is one series through a fail-over, with a gap while the new pod catches up
    interval: 1m
    input_series:
      - { series: 'streameval_recall{task="t",model="m",version="v1",window="1h",instance="a"}', values: 0.8x2 stale }
      - { series: 'streameval_recall{task="t",model="m",version="v1",window="1h",instance="b"}', values: _x3 0.1x1 0.7x2 }
      - { series: 'streameval_shard_caught_up{task="t",shard="0",instance="b"}', values: _x3 0x1 1x2 }
      - { series: 'streameval_shard_caught_up{task="other",shard="0",instance="b"}', values: 0x7 }
    promql_expr_test:
      - expr: model:streameval_recall:ratio
        eval_time: 2m
        exp_samples:
          - { labels: 'model:streameval_recall:ratio{task="t",model="m",version="v1",window="1h"}', value: 0.8 }
      - expr: model:streameval_recall:ratio
        eval_time: 4m
        exp_samples: []
      - expr: model:streameval_recall:ratio
        eval_time: 5m
        exp_samples:
          - { labels: 'model:streameval_recall:ratio{task="t",model="m",version="v1",window="1h"}', value: 0.7 }

  - name: a share of the predictions keeps its class
    interval: 1m
    input_series:
      - { series: 'streameval_predicted_ratio{task="t",model="m",version="v1",window="1h",class="fraud",instance="a"}', values: 0.01 }
    promql_expr_test:
      - expr: model:streameval_predicted:ratio
        eval_time: 0m
        exp_samples:
          - { labels: 'model:streameval_predicted:ratio{task="t",model="m",version="v1",window="1h",class="fraud"}', value: 0.01 }
