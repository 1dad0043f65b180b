"""Every private or processor-specific call, beside its plain fallback."""
