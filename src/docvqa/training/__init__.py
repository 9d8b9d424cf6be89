"""What trainers use: an environment for reinforcement learning, and exports for fine-tuning."""
