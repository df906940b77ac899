"""The embedded model: local/<name on the hub, or folder>, run on this CPU by CTranslate2."""
