def check(trial, limit=50):
    return len(trial["output"].split()) < limit
