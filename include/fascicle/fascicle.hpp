#pragma once

#include "fascicle/array.hpp"
#include "fascicle/batch.hpp"
#include "fascicle/confusion.hpp"
#include "fascicle/data.hpp"
#include "fascicle/error.hpp"
#include "fascicle/files.hpp"
#include "fascicle/fuzzy.hpp"
#include "fascicle/network.hpp"
#include "fascicle/ranking.hpp"
#include "fascicle/topologies.hpp"
#include "fascicle/train.hpp"
#include "fascicle/workload.hpp"
