"""Which artery may leave which."""

import numpy as np

from angionode_coronary.arteries import ARTERY_OF, Artery
from angionode_coronary.segments.syntax import BY_LABEL, CLASSES

ARTERY_OF_LABEL = np.array([0, *(ARTERY_OF[BY_LABEL[label].id] for label in range(1, CLASSES))], np.uint8)
TRUNKS_OF = {"left": (Artery.LEFT_MAIN, Artery.LAD, Artery.CIRCUMFLEX), "right": (Artery.RCA,)}
WAYS = {
    "left": [[Artery.LEFT_MAIN - 1, trunk - 1] for trunk in (Artery.LAD, Artery.CIRCUMFLEX)],
    "right": [[Artery.RCA - 1]],
}
"""For each main artery of a side, the arteries on its way from the ostium, each less one."""
BRANCH_OF = {
    Artery.LEFT_MAIN: Artery.MARGINAL,
    Artery.LAD: Artery.DIAGONAL,
    Artery.CIRCUMFLEX: Artery.MARGINAL,
    Artery.RCA: Artery.RIGHT_BRANCH,
}
"""The kind of named branch that each trunk gives off. The intermediate artery counts as a marginal."""
CONTINUATIONS = {Artery.RCA: ("4", "16"), Artery.CIRCUMFLEX: ("14", "14a", "14b", "15")}
"""The branches as which a trunk may go on."""

FOLLOWS = np.eye(len(Artery), dtype=np.float32)
"""(artery, artery), each less one: how readily blood flows from the first into the second, from 0 to 1."""
FOLLOWS[:, Artery.OTHER - 1] = 0.6
FOLLOWS[Artery.OTHER - 1, [branch - 1 for branch in BRANCH_OF.values()]] = 0.15
FOLLOWS[Artery.LEFT_MAIN - 1, [Artery.LAD - 1, Artery.CIRCUMFLEX - 1]] = 1
for _trunk, _branch in BRANCH_OF.items():
    FOLLOWS[_trunk - 1, _branch - 1] = 0.7
