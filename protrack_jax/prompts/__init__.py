"""How other sensors are blended into colour: the paper's prompt, and ours."""
