"""Mail, SMS, Telegram and webhooks, behind one interface."""
