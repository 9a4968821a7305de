title: An executor of 8 with a queue of 20, at 110% of its capacity

config:
  dispatchers:
    orders: {threads: 8, queue: 20}
  routes:
    /orders:
      dispatcher: orders
      work: [{sleep: {distribution: exponential, mean: 50ms}}]

clients:
  users: {routes: [/orders], stages: [{rate: 176/s, duration: 15s}]}
