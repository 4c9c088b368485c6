class Receipt:
    def __init__(self, number, amount):
        self.number, self.amount = number, amount


class Till:
    """What one customer has paid, less their refunds."""

    def __init__(self, paid):
        if paid < 0:
            raise ValueError("a payment cannot be negative")
        self._paid = paid
        self.receipts = []

    @property
    def balance(self):
        return self._paid - sum(receipt.amount for receipt in self.receipts)

    def refund(self, amount):
        """Pay `amount` back, and return what is left."""
        if not 0 < amount <= self.balance:
            raise ValueError("more than is left, or nothing")
        self.receipts.append(Receipt(len(self.receipts) + 1, amount))
        return self.balance
