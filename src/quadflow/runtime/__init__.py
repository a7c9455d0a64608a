"""Running specs: kinds, steps, builds, guards, stored state, status and clean-up."""
