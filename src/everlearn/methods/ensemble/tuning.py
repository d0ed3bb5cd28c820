"""Every tuned number of the methods in this folder, with its reason. Counts are in rows unless they say otherwise.

A number that sets the size of an array is part of the file format.
"""

# --- Shared by the default and quick ---
FEWEST_ROWS = 45  # a smaller budget is not worth a tree, and keeps no row
LARGE_BUDGET = 5_000  # from here on, the trees know old classes well enough to help the ridge
NEW_COLUMN_ROWS = 100  # enough to tell whether known classes always carry a new column
RIDGE_RANK_OFFSET = 20  # the k-th row of a class weighs 1 / sqrt(k + 20) in the ridge: rare classes count more

# --- Random features (shared) ---
SETTLING = 100  # values after which a column's centre and spread are fixed, so that old sums stay valid
COLUMNS_A_FEATURE = 7  # with many more, a feature of a wide table would be noise
FREQUENCY = 0.22  # turns of the cosine a unit of distance: lower follows drift better, higher keeps classes apart
CATEGORY_SIZE = 1.3  # two categories lie about as far apart as two typical numbers

# --- Default: the rows that are kept ---
MOST_ROWS = 34_000  # twice as many gained under 1% a period ahead, and a refit takes time in proportion
MOST_CELLS = 2_600_000  # a wide table keeps fewer rows, so that a model of 100 columns stays under 30 MB
FEWEST_WIDE_ROWS = 6_000  # however wide the table, as boosting needs about this many to tell columns from noise
OLDEST_WEIGHT = 0.3  # of the latest row's. Steeper ageing gained little on tables that drift, and lost on the others
SETTLED_CLOCK = 50  # changes of label that count as past, so that a few sorted runs are all of nearly one age
MOST_INFLATION = 2.0  # times its class's mean weight; an old row that was kept by luck would otherwise weigh hundreds
FIRST_HELD, HELD_EVERY = 100, 10  # the first rows of a class are worth too much to hold out; by 300 it has twenty

# --- Default: when waiting rows are let in, after which the parts are refitted ---
WAITING_SHARE = 32  # they are at most this small a part of all rows; a sixteenth was too stale where the rates leap
WAITING_BUDGET = 10  # and at most this small a part of the rows that may be kept
YOUNG_CLASS_ROWS, YOUNG_CLASS_GROWTH = 64, 1.25  # a small class need only grow by a quarter: each of its first 5 rows

# --- Default: folds ---
FOLDS = 5  # ten gained nothing
RUNS = 40  # folds are made of long runs of rows, as neighbours give each other's labels away
FOLD_CLASSES = 6  # with more classes a row costs more, and counts for that much more
FOLD_ROWS = 30_000  # the rows of all the trial fits together: five folds are tried on few rows, and one on many
TIME_AGREEMENT = 0.5  # the rank correlation with the order of arrival from which a time column dates the rows
MOSTLY_KNOWN = 0.9  # of the rows must have a value in it

# --- Default: inputs ---
TABLE_CELLS = 1 << 19  # 4 MB, in which the words of some 100,000 short texts seldom collide
SHRINKAGE = 4.0  # rows at the usual rate that are added to each category's and word's own
COMMON_ROWS = 300  # from here on, one row's label hardly moves a category's rate
RATE_CLASSES = 6  # the commonest classes, whose rates by category the trees see
DAYS_NEEDED = {"hour": 3, "weekday": 21, "time": 21, "season": 400}  # a cycle must have repeated before it is trusted
SEASON_BINS = 4  # for each of its two waves; finer ones learn last year's single days, which only helps numbers
PRESENT_SHARE = 0.15  # of the rows, which share the last bin of a time
BURST_SHARE = 0.9  # of the runs that chance gives a class. One that is absent through the last bin of time has fewer
BIN_ROWS = 8_000  # enough to place 64 bins
MOST_TOKENS = 20_000  # categories and words that have a weight of their own

# --- Default: the additive model ---
KNOTS = 9  # eighths of a column's ranks; the trees add finer steps
LINE, HAT = 2.0, 0.5  # the sizes of its functions, so that a straight line is penalised far less than a bend
PENALTY = 20.0  # in rows; from 10 to 30 changed the loss by under 1%
ITERATIONS, TOLERANCE = 40, 1e-4  # the trees that start from it make up for the last digits
ADDITIVE_CLASSES = 10  # with more it took longer than the trees, and the mixer gave it no weight

# --- Default: boosting ---
# Half the rate, a depth of 4, and all rows or columns each changed the loss by under 1%.
DEPTH, RATE, ROW_SHARE, COLUMN_SHARE = 6, 0.1, 0.5, 0.5
MOST_DRAWN, MOST_COLUMNS, FEWEST_COLUMNS = 8_000, 48, 4  # for one tree, which bounds its time
EVEN_SHARE = 0.5  # of the draw that ignores the slopes, so that no row's weight is more than doubled
ROUNDS, PATIENCE, LEAST_GAIN = 400, 20, 3e-4  # it stops after PATIENCE trees that gain less than this share of the loss
NEGLIGIBLE_GAIN = 1e-4  # or less than this a row, as the loss of classes that lie apart falls by a share for ever
MOST_TREE_OUTPUTS = 12_000  # trees times classes, whose leaves then take about 3 MB
MOST_COPIES = 3  # of the last fit; each further one gains less, and slows predicting
MORE_ROUNDS = 1.1  # for the last fit, which has a quarter more rows than the trials
LEAF_PENALTY, LEAST_CURVATURE = 1.0, 0.01  # small, so that a class of five rows gets its leaf
MOST_STEP = 4.0  # in log-odds before the rate; Newton's step is far too long for a rare class
JITTER = 0.5  # the share of columns that offer free trees a random threshold, so that the two kinds of tree differ
USEFULNESS = 0.3  # how much likelier a column is drawn for each root that it has had, so that noise is passed over
BOOSTED_CLASSES = 128  # a tree's time and size grow with the classes; past this the ridge answers alone

# --- Default: the networks ---
LAYERS, UNITS = 2, 128  # one strip wide, which the kernels run fastest
MOST_NETWORKS = 3  # one for each fold tried; each further one gains less, and slows predicting
NETWORK_GAIN = 0.05  # the share of the folds' loss that they must save. Smaller gains did not last to the next period
NETWORK_EVIDENCE = 3.0  # and the loss that they must save in all, which chance seldom gives
MOST_READINGS = 128  # as many as the units, so that the first layer costs no more than the second
GAIN_TREES = 60  # whose gains rank the columns; later trees split on noise as often as not
GAIN_FLOOR = 0.02  # of the mean gain, so that a column which trees found no use for is still heard faintly
MOST_DEVIATIONS = 4.0  # readings level off here, so that outliers do not steer the training
WHITENING, LEAST_VARIANCE = 0.25, 0.05  # a power of the variances, where 0.5 would make noise as loud as signal
NETWORK_RATE, BATCH = 0.005, 128  # high for Adam, since the averaging smooths it
DECAY, DROPOUT = 0.1, 0.125  # both mild, as stopping early does most against overfitting
AVERAGING = 0.03  # a step's share in the mean of the parameters, which thus spans about a third of an epoch
FIRST_STEPS = 4  # the n-th step's share is about this over n while that is more, so that the start is soon forgotten
EPOCH_ROWS = 1_024, 15_000  # drawn between two looks at the fold, so that looks are neither costly nor far apart
EPOCHS, EPOCH_PATIENCE, LEAST_EPOCH_GAIN = 40, 3, 1e-3  # it stops as boosting does
CATCH_UP = 3  # how much likelier the rows that were left out are drawn in the last epoch
NETWORK_FLOOR = 1e-5  # added before the logarithm, so that a network has no veto

# --- Default: the ridge ---
RIDGE_FEATURES, RIDGE_FEATURES_ALONE = 512, 1_536  # the second under a small budget, where it carries the old classes
HISTORY_PENALTY = 0.2  # from 0.05 to 1 made little difference
HISTORY_ALL_TAKEN = 1_000  # rows of a class; later ones are sampled
RIDGE_GAIN, RIDGE_RATES = 5.0, 0.45  # its scores as log-odds, and the share of the log rates that they already hold

# --- Default: the mixer ---
MIXER_CELLS = 200_000  # rows times classes that it is fitted on
BOOSTED_START, RIDGE_START = (0.95, 0.1), (0.05, 2.5)  # first guesses where the sample has all rows, and hardly any
SCARCE_ROWS = 1_500  # the sample's size at which trees and ridge are about as good
PULL, SUM_PULL = 25.0, 0.03  # toward the first guess, in rows; and of the boosted weights' sum, as a share of the rows
CAUTION = 0.97  # folds lie among the rows that were learned, and the next period does not
LEAST_WEIGHT = 0.04  # a part with less is not worth its time in predicting
YOUNG_RATE_ROWS, YOUNG_RATE = 20, 0.002  # a class that has just come is taken to have had this many rows, or this share

# --- Default, for a number: the target ---
MOST_TAMED = 8.0  # where tamed targets are cut: 1,500 spreads from the median
PAIRED_COLUMNS = 4  # of categories; with more, their pairs would crowd out the other columns
DAYS_FOR_DATES = 3 * 365  # before a day of the calendar is a category; with two years, one year's weather was learned
FAR_OUT = 1.4  # as a tamed target, about two spreads from the median; nearer ones can do little harm
ROUGH_TREES, ROUGH_WEIGHT = 50, 0.1  # a leaf's penalty is then ten rows, so that it cannot follow one of them
USUAL_ERRORS, OUTLIER_ERRORS = 0.9, 5.0  # an outlier's error is five times that quantile: 8 deviations of normal noise
OUTLIER_GAP = 1.0  # and at least this much, tamed, since the rough fit falls short of true extremes too

# --- Default, for a number: fitting and mixing ---
NUMBER_WEIGHT = 4.0  # of a row against the penalties, as a number says more than a class; 0.15 lost 3%, and 1 lost 1%
NUMBER_COST = 2  # against a row of classes, with twice the parts; more folds gained nothing
LATEST_RUNS = 6  # of the 40, all in one fold. With no look ahead, tables with a trend lost a tenth
DATING_AGREEMENT = 0.8  # the rank correlation with the rows' age from which a time is kept from the trees
LEAST_VARIATION = 1e-3  # of the mean. Below it the logarithm is as good as straight, and float32 too coarse for it
EVEN_PULL, EVEN_PULL_ROWS, WHOLE_PULL = 0.1, 5, 0.3  # in mean squared errors: toward equal weights, and a sum of 1

# --- Default, for a number: the level ---
LEVEL_HORIZON = 4  # runs that a level must foretell: a tenth of the rows so far
LEVEL_RATES, LEVEL_SHARES = (0.15, 0.4, 1.0), (0.0, 0.35, 0.7, 1.0)  # of the moving averages, and how far each is kept
LEVEL_DOUBT = 100.0  # usual squared errors that make one of them e times likelier; only a leap is clear evidence
MOST_LEVEL = 10.0  # in deviations or in the logarithm, where Newton's step may be far too long

# --- Default, for a number: the line ---
RANGE_TAIL = 0.01  # of a column's values on each side, which lie outside its usual range
LOG_REACH = 0.6  # of that range from its middle, so a little past either end
LINE_PENALTY = 1.0  # in rows, on a slope across the whole range; it only settles columns that say the same
AS_GOOD = 1.01  # of the best part's squared error, within which the line alone shows the target to be straight
LINE_STEPS, LINE_TOLERANCE = 8, 0.01  # of Newton's method, which takes one step unless the link is logarithmic

# --- Default, for a number: the spread ---
SPREAD_ROWS = 100  # errors behind each mean, which is then good to a tenth
EVEN_SPREAD = 0.05  # of the mean error, which every row is given, so that no interval shrinks to nothing
ERROR_BEYOND = 0.25  # of the distance by which a prediction lies outside those that were tried
SPREAD_TREES, SPREAD_WEIGHT = 60, 0.05  # errors are noisy, so a leaf's penalty is twenty rows
MOST_ERROR_RATIO = 8.0  # to the usual error; a few huge ones would otherwise choose all splits

# --- Quick: trees ---
MAX_DEPTH = 48  # a bound for odd data, seldom reached
SMALL_TREE = 3_000  # trees of fewer rows try the parent's column first; larger ones gain more from variety
LARGE_NODE = 128  # nodes with more rows are few and matter most, so they try more splits
LEAF_COUNT_LIMIT = 24  # a leaf halves its counts here, so that it follows change

# --- Quick: the budget of rows ---
QUICK_ROWS = 13_500  # a full window, a memory of 10,000 and a full held-out sample
FEATURES_LARGE_BUDGET, FEATURES_SMALL_BUDGET = 512, 1_024  # the fewer the rows, the more the ridge must carry
WINDOW_SHARE, WINDOW_LIMIT = (2, 9), 3_000  # a fraction of the budget; the rest is needed to keep old classes

# --- Quick: when the work between rows is done ---
REVIEW_INTERVALS = ((20, 1), (100, 5), (1_000, 25))  # (until this row, every so many): early rows change much
REVIEW_INTERVAL = 50  # after those; a review leaves compiled code, which costs about as much as a few rows
CONSOLIDATE_INTERVAL = 500  # gathers enough regrowths to occupy several cores
CONSOLIDATE_SHARE = 8  # early on, no more than one row in so many waits

# --- Quick: the forest ---
GROUP = 24  # trees in each of the two groups; both must fit one 64-bit mask
RECENT_WINDOW, RECENT_MEMORY = 500, 400  # rows of a recent tree: 200 from the window is worse, 1,000 no better
RECENT_INTERVAL = 125  # between regrowths; twice as many cost accuracy where there are many classes
LONG_MEMORY, LONG_MEMORY_SHARE = 3_500, 3  # a long tree takes this many remembered rows, or one in so many if more
LONG_ROWS_A_ROW, LONG_INTERVAL_LEAST = 10, 100  # rows regrown for each row learned, which bounds the cost
FEW_CLASSES, EARLY_SPEEDUP_LIMIT = 12, 5  # with more classes, each has fewer rows, so early regrowth is up to 5x faster
NODES_A_ROW = 1.5  # room for a tree; only pure noise needs more
SPARE_NODES = 320  # kept free for splits between regrowths
SPLITS, SPLITS_A_CLASS = 48, 2  # between regrowths: plenty where errors are news, too few to fit noise
LEAF_ROWS, NOISY_LEAF_ROWS = 4, 100  # the second times the squared miss rate is added, so that leaves average noise
RIVALS = 64  # the most rows of a leaf that a new row is parted from
RIVAL_DRAWS = 128  # from the memory, to find those
WELL_FILLED = 12  # a leaf with this count may stand for a whole class
NEW_CLASS_ROWS = 64  # until then no regrown tree may know a class, so it may use all spare nodes
SPLIT_ATTEMPTS, GUIDED_ATTEMPTS = 40, 20  # the first ones use the tree's own columns, which are less often noise

# --- Quick: the ridge ---
RIDGE_PENALTY = 0.05  # small beside the sums, so that a class of a few rows is still fitted
RIDGE_NOISY_PENALTY = 3  # times the squared miss rate is added, which keeps probabilities true on noisy labels
RIDGE_ALL_TAKEN = 300  # later rows of a class are only sampled, as adding a row costs more than all else
RIDGE_MARGIN = 0.1  # a smaller lead counts as a miss
RIDGE_PRIOR_ROWS = 1_000  # counted as right, so that the first misses are not taken for noise
RIDGE_STALE = 1.7  # growth of a class's misses that calls for a solve, so solves grow with the log of the rows
RIDGE_REDO_UNTIL = 400  # so long, each solve starts the sums anew, as the first rows had unsettled features
RIDGE_WAIT_A_CLASS = 0.5  # rows between solves, or many new classes would call for one at every review

# --- Quick: the latest rows ---
HISTORY = 128  # rows whose leaves and labels are remembered; at least DELAY + NEIGHBOURS
NEIGHBOURS = 24  # the latest rows that vote; older ones would weigh next to nothing
AGE_POWER = 1.5  # a vote falls with its age to this power: 1 is better with prompt labels, worse with late ones
DELAY = 96  # the mixer also trains as if labels came up to this late
RECENT_HORIZON, LONG_HORIZON = 60, 3_000  # of the class rates: a burst, and about the window
LONGEST_RUN = 32  # longer runs of one label are counted together
RUN_DECAY = 0.995  # of the counts for a run length, each time it is met, so that they follow change
RUN_PRIOR = 0.5  # added to both counts (Krichevsky-Trofimov), so that an unseen length says nothing

# --- Quick: the correction ---
CORRECTION_STEP = 6  # a feature's mean square is a half, so a step moves the row's own logit by three times its error
CORRECTION_DECAY = 0.97  # every DELAY rows: it fades as the trees catch up
CORRECTION_NEGLIGIBLE = 1e-3  # smaller errors are skipped, which spares most classes

# --- Quick: the mixer ---
TREE_FLOOR, NEIGHBOUR_FLOOR, RATE_FLOOR = 0.01, 0.001, 0.003  # added before the logarithm, so that no vote is a veto
RIDGE_SCALE = 3  # brings the ridge's scores to the range of the other evidence
PROXIMITY_STEPS = (0.003, 0.03, 0.3)  # part the sets of weights; one set for all rows has 7% more error
MIXER_RATE, MIXER_SHARED_RATE = 0.05, 0.025  # for the row's own set, and for all sets, so that rare ones learn too
MIXER_FORGETTING = 1e-4  # of Adagrad's sums, so that steps never die out
DELAYED_IMPORTANCE = 0.5  # more favours late labels, less favours prompt ones
FIRST_WEIGHTS = {"recent trees": 0.45, "long trees": 0.45, "ridge": 0.7, "neighbours": 0.5, "correction": 0.5}
# The fixed weights that judge absent classes. More on the ridge keeps more of them, and raises more false alarms.
STATIC_LARGE_BUDGET = {"recent trees": 0.5, "long trees": 1.5, "ridge": 2.0, "recent rates": -0.1, "long rates": -0.3}
STATIC_SMALL_BUDGET = {"recent trees": 0.1, "long trees": 0.3, "ridge": 4.0}

# --- Quick: absent classes ---
PACE_ROWS = 4  # a class's pace is the time that so many rows took, so a trickle of wrong labels cannot keep it present
PACE_RATE = 0.1  # of the running mean of the pace's logarithm
ABSENT_SLOWDOWN, RETURN_SLOWDOWN = 8, 2  # a class leaves and returns at different paces, so that it does not flicker
ABSENT_WAIT, ABSENT_WAIT_SHARE = 100, 0.25  # the least wait, or this share of all rows if that is less
RETURN_DECAY = 25  # once a few classes in a hundred have come back, the mixer has learned what absent ones deserve
STATIC_LEAST, STATIC_LEAST_NO_ROWS = 0.002, 0.1  # lets a sure ridge still name an absent class; more if it is alone
PROXIMITY_DECAY = 300  # leaves rows like the latest ones to the mixer; ten times as much forgets classes
STATIC_NEGLIGIBLE = 1e-4  # a smaller share is not worth computing
REPLACED_AFTER = 20  # mistaken rows beyond the allowance, which chance seldom gives
REPLACER_ROWS = 100  # a newer class is bound to be taken for an old one
OVERLAP_OF_ABSENT, OVERLAP_OF_PRESENT, OVERLAP_LEAST = 0.6, 0.4, 0.02  # the allowance, as shares of the classes' rates

# --- Quick: the drift detector ---
DRIFT_ALARM = 12  # errors beyond the tolerance; half as many implicate a further class
DRIFT_CEILING = 18  # so that old evidence is soon worked off
DRIFT_TOLERANCE, DRIFT_TOLERANCE_OF_USUAL = 0.3, 0.6  # errors a row, plus a share of the usual rate: above label noise
DRIFT_ESTABLISHED = 50  # rows before a class's usual error rate is known
DRIFT_RELIABLE = 0.25  # a class that the ridge misses more often has no clear meaning to lose
DRIFT_CROSS_DECAY = 0.985  # an error of one kind wears the other down: both must come together, not in turn
DRIFT_HORIZON = 300  # of the usual error rate
DRIFT_SUSPECT, DRIFT_SUSPECT_HORIZON = 3, 3_000  # past this excess the rate all but stops, or it would absorb the drift

# --- Quick, for a number: what is followed ---
NUMBER_HORIZON, MISS_HORIZON = 3_000, 300  # of the target's mean and deviation; and of the usual error
MOST_SURPRISE, WILD = 10.0, 100.0  # spreads: a number that misses by more is held to that, or else passed over
SCALE_ROWS, SCALE_INTERVAL = 500, 200  # the latest rows that give that spread, and how often they are looked at
MOST_DOUBT = 5.0  # times the trees' usual disagreement, which is next to nothing at first
EVEN_DOUBT = 0.4  # of a spread, which does not go by how far the trees disagree
RECENT_ERROR_ROWS, LONG_ERROR_ROWS = 6, 100  # of the two moving averages of the errors
LEAST_SIZE, MOST_RATIO = 0.1, 3.0  # keep errors that are shares of a prediction sane where that is near zero
EFFECT_CELLS, EFFECT_ROWS = 1 << 17, 8  # 1 MB of effects by category, each a mean over about so many rows a token
NUMBER_CORRECTION_STEP = 0.0005  # a step takes off a thirtieth of the row's own error; the latest errors do the rest

# --- Quick, for a number: the mixer ---
NUMBER_AGE_POWER, NEIGHBOUR_DOUBT = 1.0, 0.05  # as AGE_POWER; and the weight of a neighbour that had no error
NUMBER_PROXIMITY_STEPS = (0.01, 0.15)  # part the sets of weights
SOON = 2.5  # usual steps of time within which a row is the next one
DELAYED_EVERY = 4  # one row in so many is also learned as if labels came up to DELAY rows late
MIXER_HORIZON, MIXER_SHARING = 4_000, 0.01  # of its sums; and the share of the other sets' that each set takes
MIXER_PULL, MIXER_RIDGE = 2.0, 0.003  # toward the first weights: in rows, and as a share of each kind's own sum
LEAST_MISS = 0.02  # of the mean deviation. The sums are in units of the usual error, which may be far smaller
DELAYED_SHARE = 0.4  # by which late rows are scaled in the sums, as their larger errors would have all the say
