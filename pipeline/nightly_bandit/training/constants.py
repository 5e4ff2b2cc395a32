"""The fit's tuned constants, each with how it was chosen.

"Simulated" means by regret in the worlds that `simulate` offers, on seeds below 100. Every
standard deviation (`_SD`) is in log-odds.
"""

# Exploration, where `alpha` is unset.
HYBRID_ALPHA = 0.7  # times (1 - finish rate); simulated
DISJOINT_BONUS = 0.85  # an untested story's bonus, as a part of the finish rate; simulated
DISJOINT_RIDGE = 1.5  # simulated: the bonus has halved after about five expected finishes

# Guesses at the prior variances. The logs soon outweigh them.
GUESS_WEIGHT = 0.5  # a guess counts as this many well-measured weights; simulated
LARGEST_SD = 10.0  # where a feature predicts a finish perfectly, the estimate has no end
OVERALL_SD = 1.0  # wide: the fit starts from the logs' own rate
STORY_FEATURE_SD = 0.2  # this and the next five: simulated
CONTEXT_SD = 0.1
CROSS_SD = 0.1
OWN_LEVEL_SD = 0.5
OWN_CONTEXT_SD = 0.15
AGE_SD = 0.05  # a week, shared and a story's own
MATCH_SD = 1.0  # wide, and not learned: it is one weight, which any logs measure
DAY_SD = 0.2  # about a weekend's or a festival's lift
ERA_SD = 1.0  # wide: a new ranker may move the finish rate by any amount
DRIFT_SD = 0.02  # a day; small, so that a steady story keeps its history
HOUR_WAVES = (0.87, 0.07, 0.03)  # the variance that repeats 1, 2 and 3 times a day; simulated

# An effect that many apps lack starts wide, so that it is found at once where it is strong. Its
# guess is narrow, so that it shrinks to nothing elsewhere. Set by the size of such effects, and
# checked in simulation.
CURVE_LINE_SD = 0.5
CURVE_BEND_SD = 0.1
YOUNG_SD = 0.1
NARROW_SD = 0.02
YOUNG_DAYS = (0, 1, 2, 3, 4, 6)  # ages up to which a ranker may not know a story: a day to a week

# Until the logs measure it, the log-odds are taken to fall by this much for each unit of
# log(rank), give or take `CURVE_LINE_SD`. Simulated: first nights after an old rule's logs.
RANK_SLOPE = 0.5

# Thresholds of tests. A `_Z` is in standard errors, and rises with the number of tests a night.
CROSS_Z = 1.0  # simulated; low, since a needless cross is then shrunk
CHANGE_Z = 4.0  # for a jump, a break or a change of taste: about 1 test in 16,000 by chance
MOST_STORY_Z = 3.0  # below `CHANGE_Z`, so that one story is no change of taste
SMALLEST_BREAK_SD = 0.04  # a smaller change in a curve seldom changes a leader
EARLIER_WEIGHTS = (1.0, 0.3, 0.1, 0.03, 0.01)  # of days before a change: steps of about 3
TYPICAL_EFFECT_VARIANCE = 0.1  # tests have most power at this size: a third in log-odds
CLEAR_GAIN = 2.0  # in log likelihood, for each step down: odds of 7 to 1

# A feature is a number if over this share of its values are. It leaves room for stray text.
NUMERIC_SHARE = 0.8

# Sizes, chosen for time and space.
MOST_CROSSED_TERMS = 900  # 19 genres, crossed with both the reader's genre and the hour, still fit
MOST_STORY_LEVELS = 64  # a rarer level is left to its stories' own weights
FEW_LEVELS = 32  # a context feature with no more is taken as it is
USUAL_LEVELS = 48  # are kept of a feature whose rarer levels show no effect
MOST_LEVELS = 128  # and this many if they do
LEVEL_CLUSTERS = 12  # for the levels past those, if they show effects too
LEAST_LEVEL_SHOWS = 10  # a rarer level has about one finish
BINS = 16  # of a numeric context feature
KNOTS = 16  # at most, of a candidate feature's curve
SMALL_CATALOGUE = 400  # up to this many stories, each has its own weights
BUSIEST_STORIES = 150  # in a larger one, these have them
BUSY_SHOWS = 2000  # and any with this many shows; with fewer, own context weights are mostly prior
MOST_COHORTS = 250  # 8 languages by 30 genres still fit
MOST_CELLS = 20_000_000  # units x entries squared: 160 MB for each stack of matrices

# Newton's method, in log-odds.
MOST_ROUNDS = 12
LONGEST_STEP = 2.0  # for a row: the method overshoots far from the answer
NEARLY_CONVERGED = 0.15  # before that, what is still unfitted can pass for a change
CONVERGED = 0.03  # a step this short leaves an error of about its square
STALE_CURVATURE = 0.6  # for any row: under log(2), past which a step with the old one diverges
