global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # One job for each cluster, with a name that begins with "klamm". List every node, controllers too.
  - job_name: klamm
    static_configs:
      - targets: ["klamm1:9404", "klamm2:9404", "klamm3:9404"]
