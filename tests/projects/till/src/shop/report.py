def summary(till):
    return {"refunds": len(till.receipts)}
