"""Every release opens what the earlier ones have stored."""
