cases:
  - name: a request stops counting once the window has passed
    category: limits
    steps:
      - {call: "unittest.mock:Mock", kwargs: {return_value: 0}, as: clock}
      - {call: "shop.limits:Limiter", args: [1, 10, !ref clock], as: limiter}
      - {call: limiter.allow, args: [bo], expect: true}
      - {set: clock.return_value, to: 9}
      - {call: limiter.allow, args: [bo], expect: false}
      - {set: clock.return_value, to: 11}
      - {call: limiter.allow, args: [bo], expect: true}
  - name: agrees with a list of every request
    category: limits
    call: shop.limits:Limiter
    oracle: reference:Limiter
    methods: [allow, remaining]
    clock: clock
    examples: 20
