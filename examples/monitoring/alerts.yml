# Alerts for Klamm. Each cluster is one Prometheus job, with a name that begins with "klamm".
# A critical one means that clients are failing or that records may be lost. A warning can wait for the morning.
groups:
  - name: klamm-cluster
    rules:
      - alert: KlammNodeDown
        expr: up{job=~"klamm.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus."
          action: >-
            If the process has ended, the last lines of its log say why: mend that and start it.
            If it runs, check klamm.admin.listener, which by default listens on loopback alone.

      - alert: KlammNoActiveController
        # With every controller down, there is no series to sum.
        expr: (sum by (job) (klamm_controller_active) or 0 * count by (job) (up{job=~"klamm.*"})) != 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has {{ $value }} active controllers, and needs exactly one."
          action: >-
            No leader, topic or setting can change. Bring back a majority of the controllers, and check that they
            reach each other. If there are several, two clusters share this job.

      - alert: KlammQuorumUnstable
        expr: max by (job) (increase(klamm_quorum_elections_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "The controllers of {{ $labels.job }} keep electing a new leader."
          action: Look for a slow metadata disk, a starved CPU or lost packets on the controllers.

      - alert: KlammQuorumLagging
        expr: klamm_quorum_lag_records > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} lacks {{ $value }} records of metadata."
          action: It acts on an old view of the cluster. Check its metadata disk, and its way to the active controller.

      - alert: KlammBrokerFenced
        expr: max by (job) (klamm_controller_brokers{state="fenced"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has {{ $value }} fenced brokers."
          action: >-
            The console's list of brokers shows which. Start it, or read why at its /readyz.
            If it is gone for good, move its replicas away and unregister it.

  - name: klamm-partitions
    rules:
      - alert: KlammPartitionsOffline
        expr: max by (job) (klamm_controller_offline_partitions) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions of {{ $labels.job }} have no leader."
          action: >-
            Start a broker that was last in sync, or mend its quarantined replica. If all of them are gone for good,
            an unclean election brings the partition back without the records that its new leader lacks.

      - alert: KlammPartitionsUnderMinIsr
        expr: klamm_under_min_isr_partitions > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions that {{ $labels.instance }} leads refuse writes with acks=all."
          action: Bring back the brokers that are out of sync, and restart no other until they have caught up.

      - alert: KlammPartitionsUnderReplicated
        expr: klamm_under_replicated_partitions > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} partitions that {{ $labels.instance }} leads have a replica out of sync."
          action: >-
            klamm_out_of_sync_replicas shows the broker that is behind.
            Check its disks, its network, and whether a replication throttle was left in place.

      - alert: KlammUncleanElection
        expr: sum by (job) (increase(klamm_controller_elections_total{kind="unclean"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} elected a leader that may lack acknowledged records."
          action: Find the partition in the active controller's log, and tell those who write and read it.

  - name: klamm-node
    rules:
      # It looks back, so that a retry which fails again does not end the alert.
      - alert: KlammActorQuarantined
        expr: max_over_time(klamm_actors_quarantined[2m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has quarantined an actor of the kind {{ $labels.kind }}."
          action: >-
            The console's first page gives its path and the reason. It is tried again at least once a minute.
            A corrupt replica heals itself if another is in sync: otherwise restore its files, or run klamm repair.

      - alert: KlammActorsRestarting
        expr: increase(klamm_actor_restarts_total[10m]) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Actors of the kind {{ $labels.kind }} keep restarting on {{ $labels.instance }}."
          action: The console and the log give the cause of each failure. If it is a panic, report it.

      - alert: KlammNodeStalled
        expr: klamm_actors_stuck + klamm_hung_directories > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "An actor or a disk of {{ $labels.instance }} has stopped answering."
          action: >-
            The console's first page shows which. For a disk, read the kernel's log: all comes back when it answers.
            For another actor, restart the node and report it.

      - alert: KlammLogDirectoryOffline
        expr: klamm_offline_log_directories > 0
        labels: {severity: critical}
        annotations:
          summary: "A log directory of {{ $labels.instance }} has failed."
          action: The log names it. Repair or replace the disk, and restart the node.

      - alert: KlammCorruptLogReplaced
        expr: increase(klamm_corrupt_logs_set_aside_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} set a corrupt log aside, to copy it again from the leader."
          action: Check the health of the disk. Delete the folder that ends in -stray when you no longer want it.

      - alert: KlammCompactionFailing
        expr: klamm_uncleanable_partitions > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} partitions on {{ $labels.instance }} cannot be compacted."
          action: They grow until it works again. The log names each, with the cause.

      - alert: KlammFilesRunningOut
        expr: process_open_fds{job=~"klamm.*"} / process_max_fds > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has opened {{ $value | humanizePercentage }} of the files that it may."
          action: Look in /connections for a client that leaks them, or raise the hard limit and restart the node.

      - alert: KlammRemoteCopiesFailing
        expr: increase(klamm_remote_errors_total{operation="copy"}[10m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps failing to copy segments to the remote store."
          action: They stay on its disks meanwhile, so watch the free space. The log has the store's own words.

      - alert: KlammAuditEventsDropped
        expr: increase(klamm_audit_events_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The audit trail of {{ $labels.instance }} has a gap."
          action: Give klamm.audit.file a disk with more room or speed, or list fewer klamm.audit.topics.

  - name: klamm-clients
    rules:
      - alert: KlammProduceSlow
        expr: >-
          histogram_quantile(0.99,
            sum by (job, instance, stage, le) (rate(klamm_request_stage_seconds_bucket{api="Produce"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One write in 100 to {{ $labels.instance }} spends over a second in the stage {{ $labels.stage }}."
          action: >-
            For handle, look at the node's CPU. For wait, look at its disks and its followers.
            For send, look at the network and the clients.

      - alert: KlammGroupFallingBehind
        expr: >-
          max by (job, group, type, topic) (klamm_group_lag_records) > 10000
          and max by (job, group, type, topic) (delta(klamm_group_lag_records[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} is {{ $value | humanize }} records behind on {{ $labels.topic }}, and losing ground."
          action: >-
            Check that its members run and commit, or add more, before retention removes what they have not read.
            If the group is abandoned, delete it.

      - alert: KlammTenantNearBudget
        expr: klamm_tenant_used{budget!="max.memory.bytes"} / klamm_tenant_budget > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} uses {{ $value | humanizePercentage }} of its {{ $labels.budget }} on {{ $labels.instance }}."
          action: At the limit its clients are refused. Have the tenant use less, or raise the budget, which works live.

      - alert: KlammDeadLettersDropped
        expr: increase(klamm_dead_letters_total{outcome="dropped"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gave up writing dead letters of a share group."
          action: The log says why. Check that the group's dead-letter topic exists, is enabled for it and takes writes.
