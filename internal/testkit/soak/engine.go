package soak

import (
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	kit "perch/internal/testkit"
)

// EngineKills sends SIGKILL to the engine at seeded moments of a chat that has started it. That chat must
// get its answer or a clear error, and the next its answer, from the one engine that is then left.
func (r Rig) EngineKills(rounds int) {
	random := rand.New(rand.NewPCG(5, uint64(rounds)))
	r, m := r.withModel()
	r, _ = r.withHub(m)
	r.run(m.setup("--no-start")...)
	engines := func() []int { return r.find("engine --model " + m.dir) }
	for round := range rounds {
		r.run("stop")
		var printed string
		var answered bool
		var chatting sync.WaitGroup
		chatting.Go(func() { printed, answered = r.try("chat", "hello") })

		var victims []int
		kit.Eventually(r.T, "the engine runs", func() bool {
			victims = engines()
			return len(victims) > 0
		})
		// From before it has loaded until after it has answered, and more often early.
		time.Sleep(time.Duration(random.ExpFloat64() * float64(20*time.Millisecond)))
		kill(victims)
		chatting.Wait()
		if answered {
			kit.Contains(r.T, printed, firstPart)
		} else {
			kit.Contains(r.T, printed, "llama.cpp", "perch logs")
		}

		kit.Eventually(r.T, "the killed engine is gone", func() bool { return !slices.Contains(engines(), victims[0]) })
		r.expectAnswer()
		if scratch, _ := os.ReadDir(r.Home.Runtime("scratch")); len(engines()) != 1 || len(scratch) != 1 {
			r.T.Fatalf("after round %d, %d engines run, in %d folders", round, len(engines()), len(scratch))
		}
	}
	r.removeModel()
}
