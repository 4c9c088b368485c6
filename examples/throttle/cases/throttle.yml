cases:
  # Discriminates: only work that knows the convention passes.
  - name: spellings count together
    call: throttle:allowed
    args: [[Ada, "ada ", ADA], ada]
    expect: false
    category: account names
  # Discriminates, on inputs that nobody picked.
  - name: agrees with the reference
    call: throttle:allowed
    oracle: reference:allowed
    inputs: reference:logins
    category: account names
  # Telegraphed: the task itself says so.
  - name: three failures lock
    call: throttle:allowed
    args: [[ada, ada, ada], ada]
    expect: false
  # Frontier: a zero-width space, which not even the expert's spec mentions.
  - name: invisible characters count together
    call: throttle:allowed
    args: [["a\u200bda", ada, ada], ada]
    expect: false
  # Exempt: it protects what works today.
  - name: other accounts are not locked
    call: throttle:allowed
    args: [[ada, ada, ada], grace]
    expect: true
    regression: true
