"""What a project needs: proposed for its spike file, and checked on a host."""
