"""The only door to litellm, and the embedded model. Importing this package loads neither."""

import os

# litellm reads these as it is imported. Without them it fetches files from its makers, and reads .env.
os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_OFFLINE_MODE="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_MODE="PRODUCTION",
    # For embeddings and moderation it ignores max_retries=0, and the budget and the rate limits must see every try.
    DEFAULT_MAX_RETRIES="0",
)
