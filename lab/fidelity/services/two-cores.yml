title: Two cores run out first

config:
  dispatchers:
    tomcat: {threads: 10, maxThreads: 200, queue: unbounded, growth: threads-first}
  routes:
    /render:
      dispatcher: tomcat
      work:
        - cpu: {distribution: lognormal, p50: 8ms, p99: 30ms}
        - sleep: 20ms
cores: 2

clients:
  users: {routes: [/render], stages: [{rate: 60/s, duration: 15s}]}
