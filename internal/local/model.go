package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"perch/internal/config"
	"perch/internal/home"
	"perch/internal/llm"
	"perch/internal/llm/prompted"
	"perch/internal/local/catalog"
	"perch/internal/local/engine"
	"perch/internal/local/front"
	"perch/internal/logfile"
	"perch/internal/proc"
)

// plan is what a model is run with. Equal plans need no restart.
type plan struct {
	model    string
	program  engine.Program // its Env is only the user's settings for the engine
	launch   engine.Launch
	profile  catalog.Profile
	settings config.Local // only those that need a restart
}

// engineSettings leaves out the settings that apply to each request.
func engineSettings(settings config.Local) config.Local {
	settings.Reasoning = ""
	return settings
}

func (p plan) programIn(base proc.Env) engine.Program {
	program := p.program
	program.Env = base.With(program.Env)
	return program
}

// scratchDir, in the runtime folder, holds the working folders of running engines.
const scratchDir = "scratch"

// model is one plan's model, under its supervisor.
type model struct {
	*engine.Supervisor[engine.Server]
	plan plan
	log  io.Closer
	// lifetime ends with stop.
	lifetime context.Context
	end      context.CancelFunc
}

type starter func(engine.Program, context.Context, engine.Launch) (engine.Server, error)

// startModel begins to load a plan's model.
func startModel(h home.Home, p plan, start starter) (*model, error) {
	env, err := config.ChildEnv(h)
	if err != nil {
		return nil, err
	}
	log, err := logfile.Open(h.Log("server"))
	if err != nil {
		return nil, err
	}
	launch := p.launch
	launch.Log, launch.Scratch = log, h.Runtime(scratchDir, rand.Text()[:8])
	supervisor := engine.Supervise(engine.Policy{IdleTimeout: p.settings.IdleTimeout}, func(ctx context.Context) (engine.Server, error) {
		_, _ = fmt.Fprintf(log, "%s perch: starting %s in %s\n", time.Now().Format(time.DateTime), p.model, p.program.Path)
		return start(p.programIn(env), ctx, launch)
	})
	m := &model{Supervisor: supervisor, plan: p, log: log}
	m.lifetime, m.end = context.WithCancel(context.Background())
	return m, nil
}

// chat gives the model its tools by prompt where the engine cannot do what request asks of them.
// effort is for a request that names none.
func (m *model) chat(ctx context.Context, effort llm.Effort, request llm.Request, emit func(llm.Event)) (reply llm.Reply, err error) {
	var answerErr error
	err = m.Use(ctx, func(server engine.Server) error {
		var answerer llm.Model = tuned{server, tuning{m.plan.profile, effort}}
		if !server.Info().TakesTools(request) {
			answerer = prompted.Model{Plain: answerer}
		}
		reply, answerErr = answerer.Chat(ctx, request, emit)
		return nil
	})
	return reply, cmp.Or(answerErr, withLogHint(ctx, err))
}

func (m *model) awaitLoaded(ctx context.Context) error { return withLogHint(ctx, m.AwaitLoaded(ctx)) }

// withLogHint says where the cause of an engine's failure can be read.
func withLogHint(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil || errors.Is(err, errStopped) {
		return err
	}
	return fmt.Errorf("%w (see `perch logs`)", err)
}

// stop ends the engine, and waits for that. It does nothing on nil.
func (m *model) stop() {
	if m != nil {
		m.end()
		m.Stop(errStopped)
		_ = m.log.Close()
	}
}

var statesByPhase = map[engine.Phase]State{engine.Loading: Loading, engine.Ready: Ready, engine.Asleep: Ready, engine.Stopped: Stopped}

func (m *model) status() Status {
	state := m.State()
	status := Status{
		State: statesByPhase[state.Phase], Asleep: state.Phase == engine.Asleep, Restarts: state.Restarts,
		Model: m.plan.model, ModelID: front.ModelID, Context: m.plan.launch.Context, RPC: m.plan.launch.RPC,
	}
	if state.Process != nil {
		info := state.Process.Info()
		status.Context, status.Offload, status.Tools = info.Context, info.Offload, promptedTools
		if info.NativeTools {
			status.Tools = nativeTools
		}
	}
	if state.Failure != nil && !errors.Is(state.Failure, errStopped) {
		status.Error = withLogHint(context.Background(), state.Failure).Error()
	}
	return status
}
