"""The embedded model: local/<name on the hub, or folder>, run on this CPU by CTranslate2."""

PROVIDER = "local"
CONCURRENCY = 48  # unless the study sets it: batches are made of waiting prompts of similar length


def is_embedded(model: str) -> bool:
    return model.startswith(f"{PROVIDER}/")
