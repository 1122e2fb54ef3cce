"""Print the VOT toolkit's Pr, Re and F for WORKSPACE and TRACKER. Runs in the toolkit's Python."""

import json
import sys
from pathlib import Path

STACK = """
title: long-term RGB-D
experiments:
  rgbd-unsupervised:
    type: unsupervised
    repetitions: 1
    analyses: [{type: average_tpr}]
"""

if __name__ == "__main__":
    from concurrent.futures import ThreadPoolExecutor

    from vot.analysis import AnalysisProcessor
    from vot.tracker import Tracker
    from vot.workspace import Workspace

    root, name = Path(sys.argv[1]), sys.argv[2]
    (root / "stack.yaml").write_text(STACK)
    (root / "config.yaml").write_text("stack: stack.yaml\nregistry: []\n")
    workspace = Workspace.load(str(root))
    experiment = workspace.stack["rgbd-unsupervised"]
    with ThreadPoolExecutor(1) as pool, AnalysisProcessor(pool):
        tracker = Tracker(name, str(root), command="none", protocol="trax")
        grid = experiment.analyses[0].run(experiment, [tracker], list(workspace.dataset))
    print(json.dumps([float(value) for value in grid[0, 0][:3]]))
