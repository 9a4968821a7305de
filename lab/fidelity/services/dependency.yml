title: The HTTP client's 16 connections run out first

config:
  dispatchers:
    tomcat: {threads: 10, maxThreads: 200, queue: unbounded, growth: threads-first}
  dependencies:
    payments: {connections: 16, timeout: 2s}
  routes:
    /checkout:
      dispatcher: tomcat
      work:
        - request: {dependency: payments, path: /charge}
        - sleep: 10ms

services:
  payments:
    config:
      dispatchers:
        web: {threads: 200, queue: 0}
      routes:
        /charge:
          dispatcher: web
          work: [{sleep: {distribution: lognormal, p50: 70ms, p99: 250ms}}]

clients:
  users: {routes: [/checkout], stages: [{rate: 60/s, duration: 25s}]}
