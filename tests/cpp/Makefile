# Builds the C++ tests without R or MPI; tools/check-cpp runs them. `simulator` has the real engine
# over a simulated network and system, and `units` has the parts that need no job.
SRC = ../../src
OUT = ../../.build/cpp
FLAGS = -O2
CXX := $(shell command -v ccache) $(CXX)
COMPILE = $(CXX) -std=c++17 -Wall -Wextra -Werror -pthread $(FLAGS) -I$(SRC) -I. -MMD -MP

# The simulator has its own version of these.
SIMULATED = $(addprefix $(SRC)/, diagnose/report_file.cpp engine/core/watchdog.cpp \
  engine/core/status_writer.cpp engine/plain/collective.cpp engine/plain/transfer.cpp \
  engine/pool/spawn_notice.cpp)
sources = $(filter-out $(SIMULATED), $(wildcard $(addprefix $(SRC)/, $(1))))

# Compiling the files of a bundle as one takes a third of the time.
support = $(call sources, base/*.cpp diagnose/*.cpp os/mapping.cpp os/shared_file.cpp os/teamwork.cpp)
transport = $(call sources, transport/*.cpp)
engine = $(call sources, engine/*.cpp engine/*/*.cpp supervisor/supervisor.cpp supervisor/worker.cpp)
cluster = $(addprefix simulator/, scheduler.cpp network.cpp system.cpp)
scripts = $(filter-out $(cluster) $(seeds), $(wildcard simulator/*.cpp))
seeds = simulator/test_simulation.cpp
harness = $(addprefix simulator/scale/, harness.cpp scenes.cpp)
bounds = $(wildcard simulator/scale/test_*.cpp)
table = simulator/scale/table.cpp
$(OUT)/seeds.o $(OUT)/bounds.o $(OUT)/table.o: COMPILE += -O0
SIMULATOR = $(patsubst %, $(OUT)/%.o, engine scripts harness transport support cluster)

# The units, and what they need beside `support` and `transport`.
cases = $(wildcard units/*.cpp)
system = $(filter-out $(support), $(wildcard $(SRC)/os/*.cpp)) $(SRC)/diagnose/report_file.cpp
parts = $(call sources, engine/core/deaths.cpp engine/core/tree.cpp \
  engine/messages/mailbox.cpp engine/pool/pending_replies.cpp \
  engine/reduce/kernel.cpp engine/reduce/plan.cpp)
timing = time_verdict.cpp
$(OUT)/cases.o $(OUT)/system.o $(OUT)/parts.o: COMPILE += -O0

.PHONY: all simulator units time-verdict scale-table
all: units simulator
simulator: $(OUT)/simulator
units: $(OUT)/units
scale-table: $(OUT)/scale-table
time-verdict: $(OUT)/time-verdict
	@$<

$(OUT)/units: $(patsubst %, $(OUT)/%.o, cases transport support system parts main)
	$(COMPILE) -o $@ $^

$(OUT)/time-verdict: $(patsubst %, $(OUT)/%.o, support system timing)
	$(COMPILE) -o $@ $^

$(OUT)/simulator: $(SIMULATOR) $(OUT)/seeds.o $(OUT)/bounds.o $(OUT)/main.o
	$(COMPILE) -o $@ $^ -lboost_context

$(OUT)/scale-table: $(SIMULATOR) $(OUT)/table.o
	$(COMPILE) -o $@ $^ -lboost_context

$(OUT)/main.o: main.cpp
	@mkdir -p $(OUT)
	$(COMPILE) -O0 -c -o $@ $<

.SECONDEXPANSION:
$(OUT)/%.o: $$($$*)
	@mkdir -p $(OUT)
	@printf '#include "%s"\n' $(patsubst $(SRC)/%, %, $($*)) >$(OUT)/$*.cpp
	$(COMPILE) -c -o $@ $(OUT)/$*.cpp

-include $(wildcard $(OUT)/*.d)
