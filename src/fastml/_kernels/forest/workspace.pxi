# What the stages of growing a tree share.
#
# record   One distinct row of a tree's sample. A node is a run of records.
# panel    The ranks of a node's rows in up to LANES features, laid out [item][lane]. The search
#          treats all lanes at once, which vectorises however few rows the node has.
# item     A row of the panel: a record or, for sparse input, all the records of zeros together.
# channel  One sum that a criterion needs: an output of a regression, or the weight of one class.
#          Records are kept in class order, so a class's channel covers one run of items.
# cut      A candidate split: the items of a lane whose rank is at most some value.
# plane    One sum over the left side of every cut, laid out [cut][lane]. Plane 0 is the weight,
#          the next counts rows where that is needed, and the rest are the channels.
#
# The search is generic in `real`: float where sums are short and centred, and double elsewhere.

cdef enum:
    LANES = 8
    MAX_BINS = 256

cdef enum:
    # Gini impurity is the variance of class indicators, and entropy is their Poisson deviance.
    VARIANCE = 0
    DEVIANCE = 1
    POSITIVE_DEVIANCE = 2   # Poisson regression, where no leaf may predict zero

cdef struct Settings:
    int criterion
    bint exact
    int32_t n_classes           # 0 unless the one target is a class index
    int32_t n_tree_features
    int32_t max_features
    int64_t max_depth
    int64_t min_samples_split
    int64_t min_samples_leaf
    int64_t max_leaf_nodes      # 0 for no limit
    double min_weight_fraction_leaf
    double min_gain
    double target_scale         # gains are reported for targets divided by this

cdef struct Record:
    uint32_t row
    int32_t count               # times drawn
    double target               # the first target, or the class index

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

cdef struct Level:
    double weight
    double squared_weight
    double total
    double score
    uint32_t position
    int32_t n_rows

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
    int32_t n_constant          # how much of Workspace.constant_features holds for it
    double lowest               # bounds on its values, from monotonic constraints
    double highest

cdef struct Workspace:
    # The training set, which every thread shares.
    Settings settings
    Matrix matrix
    const void* ranks
    int rank_bytes
    int64_t rank_row_stride     # in ranks
    int64_t rank_column_stride
    bint prefetches_rows
    const uint32_t* zero_ranks  # NULL unless the ranks are sparse
    const int32_t* level_counts
    const uint32_t* other_ranks
    const double* independence
    const double* dropout
    int32_t most_levels
    const int8_t* monotonic     # NULL without constraints
    const double* targets       # [row][target]
    int32_t n_targets
    int32_t value_width
    const int32_t* row_order    # rows by class, or NULL
    Sampler sampler
    const double* weights       # or NULL
    const uint8_t* cancel

    # The tree.
    uint64_t random
    uint8_t* unit_counts
    Record* all_records
    Record* spare_records
    int32_t* features
    uint8_t* is_constant
    int32_t* constant_features
    int32_t n_constant
    double root_weight
    int32_t root_records
    uint64_t seed
    bint counts_rows            # whether a plane counts rows, which weights alone cannot tell

    # The node. Its own scale puts targets near 1, and weights near 1 a row.
    Record* records
    int32_t n_records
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
    Items node_items
    void* amounts
    Cut best

    # The panel.
    uint32_t* panel
    Items* items
    int n_lanes
    int32_t lane_features[LANES]
    double lane_trust[LANES]    # the share of a gain that counts; 0 for a lane not to search
    uint32_t lane_lowest[LANES]
    uint32_t lane_low[LANES]    # the lowest rank that is not missing
    uint32_t lane_high[LANES]
    uint32_t lane_shift[LANES]
    int32_t max_bins
    void* planes
    void* bundled_sums
    void* fine_planes
    void* gains
    double* running_sums        # one for each plane
    uint64_t* pairs
    uint64_t* spare_pairs

    # Categories.
    Level* levels               # by rank
    uint32_t* lane_levels       # [lane][position]: the ranks in the node, ordered by target
    int32_t lane_n_levels[LANES]
    double* level_rarities      # [lane][position]: sums of 1 / weight, up to each position
    bint lane_merged_gap[LANES] # whether missing values were merged into "other"

    # Sparse input.
    uint32_t* position_of_row   # in the node, plus first_position
    uint32_t first_position
    uint32_t next_position
    uint8_t* is_touched
    Items reduced_items
    void* reduced_amounts


cdef inline double weight_of(const Workspace* work, const Record* record) noexcept nogil:
    return record.count if work.weights == NULL else record.count * work.weights[record.row]


cdef inline int first_channel_plane(const Workspace* work) noexcept nogil:
    return 1 + work.counts_rows


cdef inline int32_t first_scored_channel(const Workspace* work) noexcept nogil:
    """Under Gini impurity, the first of two classes only mirrors the second."""
    return (
        (work.settings.n_classes != 0) & (work.n_channels == 2)
        & (work.settings.criterion == VARIANCE)
    )
