//! Plans made from objects as the server gives them.
