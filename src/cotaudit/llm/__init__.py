"""Calls to models: the back ends, one dispatcher, the budget and batch files.

Importing a module here loads no model library and changes nothing in the process, but for `litellm_setup` and the two
that import it, `litellm_backend` and `keys`. Import those only where a model is called, checked or priced.
"""
