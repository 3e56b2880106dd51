// Preloaded into the processes that tests start. The suite runs two files at once, and spinning threads that
// share a core stall each other.
require('node:os').availableParallelism = () => 1;
