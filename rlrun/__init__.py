"""rlrun"""
