"""Classifying runs of words, which unlike tagging can return mentions inside mentions."""
