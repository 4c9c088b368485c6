cases:
  - name: no refund above what is left
    category: refunds
    steps:
      - {call: "shop.till:Till", args: [500], as: till}
      - {call: till.refund, args: [300], expect: 200}
      - {get: till.balance, expect: 200}
      - {call: till.refund, args: [300], raises: ValueError}
      - {call: "shop.report:summary", args: [!ref till], expect: {refunds: 1}}
  - name: each refund has a receipt
    category: receipts
    steps:
      - {call: "shop.till:Till", args: [90], as: till}
      - {call: till.refund, args: [40]}
      - {call: till.refund, args: [!ref till.balance], expect: 0}
      - get: till.receipts
        expect: [!shop.till:Receipt {number: 1, amount: 40}, !shop.till:Receipt {number: 2, amount: 50}]
  - {name: no negative payment, category: payments, call: "shop.till:Till", args: [-1], raises: ValueError}
