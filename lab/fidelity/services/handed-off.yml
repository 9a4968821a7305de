title: Tomcat hands each request to an executor, whose 12 threads run out first

config:
  dispatchers:
    orders: {threads: 12, queue: 100}
  routes:
    /orders:
      dispatcher: orders
      work: [{sleep: {distribution: lognormal, p50: 50ms, p99: 250ms}}]

clients:
  users: {routes: [/orders], stages: [{rate: 60/s, duration: 25s}]}
