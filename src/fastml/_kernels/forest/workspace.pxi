# What the stages of growing a tree share.
#
# record   One row of a tree's sample, or several that repeat it. A node is a run of records.
# panel    The ranks of a node's rows in up to LANES features, laid out [item][lane]. The search
#          treats all lanes at once, which vectorises however few rows the node has. A narrow
#          panel has half the lanes, so that each vector holds two items, or two cuts.
# item     A row of the panel: a record or, for sparse input, all the records of zeros together.
# channel  One sum that a criterion needs: an output of a regression, or the weight of one class.
#          Records are kept in class order, so a class's channel covers one run of items.
# cut      A candidate split: the items of a lane whose rank is at most some value.
# plane    One sum over the left side of every cut, laid out [cut][lane]. Plane 0 is the weight,
#          the next counts rows where that is needed, and the rest are the channels.
#
# The search is generic in `real`: float where sums are short and centred, and double elsewhere.
#
# Uses: bootstrap.pxi, buffers.pxi, matrix.pxi

cdef enum:
    LANES = 8
    NARROW = 4
    MAX_BINS = 256

cdef struct Record:
    uint32_t row
    int32_t count               # times drawn
    double target               # the first target, the class index, or its score in the node

cdef struct Merged:
    # The drawn rows that a record stands for, where rows repeat.
    int32_t n_rows
    int32_t count
    double weight
    double squared_weight
    double origin               # a regression's first target, and the sum of differences from it
    double total
    double variation            # about the rows' own mean, of targets over `target_scale`

cdef struct Repeats:
    # The whole table, of which the grower's matrix has the distinct rows.
    int64_t n_rows
    const int32_t* distinct_rows  # NULL unless rows are merged
    const double* targets

cdef struct Channel:
    int32_t start               # the items that add to it
    int32_t end
    void* amounts               # a real for each item
    double total                # in the node's own scale
    double mean                 # in the target's units
    int32_t index               # which output or class

cdef struct Items:
    int32_t size
    void* weights               # a real for each item
    void* counts                # a real for each item, where rows are counted
    Channel* channels

cdef struct LevelSums:
    double weight
    double squared_weight
    double total

cdef struct Level:
    # Odd rows add to a second set of sums, so as not to wait for the row before.
    LevelSums sums
    LevelSums odd_sums
    double score
    uint32_t position
    int32_t n_rows

cdef struct Link:
    int32_t lower               # an item's neighbours, in order of their targets
    int32_t higher

cdef struct Cut:
    double merit                # the gain, less what a category gains by chance; -1 for no cut
    double gain                 # in the node's own scale, like the left side's weight
    double left_weight
    int32_t feature
    uint32_t rank
    bint missing_goes_right
    bint saw_missing
    int lane                    # where the panel holds this feature, or -1 if it no longer does

cdef struct Pending:
    # A node that is waiting to be split.
    int64_t node
    int32_t start
    int32_t end
    int32_t depth
    int32_t n_constant          # how much of TreeState.constant_features holds for it
    double lowest               # bounds on its values, from monotonic constraints
    double highest

# The parts of a recipe, which _engine/trees/recipe.py describes.

cdef struct Splitter:
    bint exact
    bint is_random
    int32_t n_tree_features
    int32_t max_features

cdef struct LeafRule:
    int64_t max_depth
    int64_t min_samples_split
    int64_t min_samples_leaf
    int64_t max_leaf_nodes      # 0 for no limit
    double min_weight_share
    double min_gain
    double ccp_alpha

cdef enum:
    # What a leaf holds: the `estimate` of a criterion in _engine/trees/criteria.py.
    MEAN = 0
    MEDIAN = 1
    HAZARD = 2

cdef struct Criterion:
    int kind                    # which gain, of those in criteria.pxi
    bint is_quadratic
    int estimate

# A thread's workspace, from the longest-lived part to the shortest.

cdef struct Recipe:
    # Shared by all threads.
    Sampler sampler
    Splitter splitter
    Criterion criterion
    LeafRule leaves
    const int8_t* monotonic     # NULL without constraints
    # NULL for means. Given a node's index and the tree's values, it sets the node's `value`, and
    # replaces its records' targets by their scores. It returns False if memory has run out.
    bint (*score_records)(Workspace*, int64_t, Growable*) noexcept nogil

cdef struct TrainingData:
    # Shared by all threads.
    Matrix matrix
    const void* ranks
    int rank_bytes
    int64_t row_stride          # in ranks
    int64_t column_stride
    bint prefetches_rows
    const uint32_t* zero_ranks  # NULL unless the ranks are sparse
    const double* values        # for random cuts: each feature's values, by rank
    const int64_t* first_values
    const int32_t* level_counts
    const uint32_t* other_ranks  # these three are described in _engine/trees/rare_levels.py
    const double* independence
    const double* dropout
    int32_t most_levels
    const double* targets       # [row][target]
    double target_scale         # gains are reported for targets divided by this
    int32_t n_targets
    int32_t n_classes           # 0 unless the one target is a class index
    int32_t value_width
    int32_t max_bins
    const int32_t* row_order    # rows by target, or NULL
    Repeats repeats

cdef struct TreeState:
    uint64_t seed
    uint64_t random
    const double* row_weights   # or NULL
    const double* weights       # of one draw of each row of the matrix, or NULL
    Merged* merged              # for each row of the matrix, or NULL
    double* merged_weights
    const uint8_t* cancel
    uint8_t* unit_counts
    Record* records
    int32_t root_records
    double root_weight
    bint counts_rows            # whether a plane counts rows, which weights alone cannot tell
    bint is_plain               # whether the search is of dense input, by histograms and pairs
    int32_t* features
    uint8_t* is_constant
    int32_t* constant_features
    int32_t n_constant
    uint32_t* position_of_row   # for sparse input: in the node, plus first_position
    uint32_t first_position
    uint32_t next_position
    uint32_t* leaf_of_row       # for hazards

cdef struct NodeState:
    # The node's own scale puts targets near 1, and weights near 1 a row.
    Record* records
    int32_t n_records
    int32_t n_rows              # more than that, where rows are merged
    int32_t n_channels
    double weight
    double lightest
    double spread
    double weight_scale
    double target_scale
    double centre
    double lowest
    double highest
    double variation            # the weighted sum of squared deviations; negative until needed
    double tie_tolerance
    Items items
    void* amounts
    Cut best
    double threshold            # of the best cut, if it was drawn at random
    double value                # the median or the risk, where a leaf holds no mean
    double* deviations          # from the median, times deviation_scale
    double deviation_scale
    double between_medians      # of the best cut's sides

cdef struct Panel:
    uint32_t* ranks             # [item][lane]
    Items* items                # the node's or, for sparse input, the reduced ones
    int n_lanes
    int64_t width               # lanes, with the unused ones: LANES or NARROW
    int32_t features[LANES]
    int n_searched
    int32_t searched[LANES]     # the lanes that vary, and are wanted
    double trust[LANES]         # the share of a gain that counts; 0 for a lane not to search
    uint32_t lowest[LANES]
    uint32_t low[LANES]         # the lowest rank that is not missing
    uint32_t high[LANES]
    uint32_t shift[LANES]
    uint32_t* levels            # [lane][position]: a category's ranks, ordered by target
    double* rarities            # [lane][position]: sums of 1 / rows, up to each level
    int32_t n_levels[LANES]
    bint merged_gap[LANES]      # whether missing values were merged into "other"
    Items reduced_items
    void* reduced_amounts
    uint32_t drawn_ranks[LANES]
    double thresholds[LANES]

cdef struct Scratch:
    # Nothing here outlives the step that fills it.
    void* planes
    void* bundled_sums
    void* second_sums
    void* fine_planes
    void* gains
    double* running_sums        # one for each plane
    Record* spare_records
    uint64_t* pairs
    uint64_t* spare_pairs
    Level* levels               # by rank
    uint8_t* is_touched
    Link* links
    double* errors              # one for each cut of a lane; then each side's medians
    Record* leaf_records

cdef struct Workspace:
    Recipe recipe
    TrainingData data
    TreeState tree
    NodeState node
    Panel panel
    Scratch scratch


cdef inline double weight_of(const Workspace* work, const Record* record) noexcept nogil:
    cdef const double* weights = work.tree.weights
    return record.count if weights == NULL else record.count * weights[record.row]


cdef inline int first_channel_plane(const Workspace* work) noexcept nogil:
    return 1 + work.tree.counts_rows


cdef inline int32_t first_scored_channel(const Workspace* work) noexcept nogil:
    """In a quadratic gain, the first of two classes only mirrors the second."""
    return (
        (work.data.n_classes != 0) & (work.node.n_channels == 2)
        & (work.recipe.criterion.is_quadratic != 0)
    )
