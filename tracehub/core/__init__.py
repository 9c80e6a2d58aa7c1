"""What all the apps stand on: claimed work, queues, encryption, storage, rates and REST conventions."""
