"""The app's screens. Those that look over a whole study are imported when first opened."""
