"""The console, the dashboard and the alerts."""
