"""Bundles on disk: staging, publishing, safe reading, packs, pins and signatures."""
