title: 4 to 12 threads on 6 connections, through a burst of twice their capacity

config:
  dispatchers:
    orders: {threads: 4, maxThreads: 12, queue: 20}
  pools:
    main: {size: 6, whenDown: wait}
  routes:
    /orders:
      dispatcher: orders
      work: [{pgSleep: {distribution: exponential, mean: 30ms}}]

clients:
  users:
    routes: [/orders]
    stages:
      - {rate: 100/s, duration: 6s}
      - {rate: 400/s, duration: 3s}
      - {rate: 100/s, duration: 6s}
