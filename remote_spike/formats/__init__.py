"""What people type: the spike file, playbooks and the configuration."""
