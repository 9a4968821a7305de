title: A fleet at a steady load
description: The model that the simulator's benchmark times. fleet_simpy.py is the same in SimPy.

config:
  dispatchers:
    web: {threads: 200, queue: 10000}
  pools:
    main: {size: 20}
  routes:
    /orders:
      dispatcher: web
      work:
        - sleep: {distribution: exponential, mean: 20ms}
        - pgSleep: {distribution: exponential, mean: 40ms}

nodes: 12
balancer: haproxy
database: {maxConnections: 240}

clients:
  users:
    routes: [/orders]
    stages:
      - {rate: 3000/s, duration: 15m}
