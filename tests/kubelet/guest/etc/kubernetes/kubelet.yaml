apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
enableServer: false
makeIPTablesUtilChains: false
# A GKE spot node gives ordinary pods 15 s. They get 60 s here, since a busy emulator can take 15 s to stop one.
shutdownGracePeriod: 75s
shutdownGracePeriodCriticalPods: 15s
evictionHard: {nodefs.available: 100Mi}
# These two only make the kubelet notice sooner. Their defaults are 5m and 1m.
evictionPressureTransitionPeriod: 5s
volumeStatsAggPeriod: 10s
