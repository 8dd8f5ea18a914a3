package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"perch/internal/local/catalog"
	"perch/internal/proc"
	"perch/internal/transport"
)

type llamaServer struct {
	*process
	info Info
}

func startLlama(ctx context.Context, program Program, launch Launch) (Server, error) {
	// Builds differ, and their version numbers cannot be trusted.
	help, err := program.output(ctx, "--help")
	if err != nil {
		return nil, fmt.Errorf("%s does not run: %w", program.Path, err)
	}
	args, err := llamaArguments(launch, help)
	if err != nil {
		return nil, err
	}
	p, err := newProcess(LlamaCpp, launch.Scratch)
	if err != nil {
		return nil, err
	}
	// llama-server lets any web page call it, so it needs a key. The key also
	// proves that what answers on the port is this launch.
	p.key = rand.Text()
	args = append(args, "--host", transport.Loopback, "--port", strconv.Itoa(p.port))
	if err := p.start(ctx, program.Path, args, program.Env.With(proc.Env{"LLAMA_API_KEY": p.key}), launch.Log, "/health"); err != nil {
		return nil, err
	}
	props, err := p.fetch(ctx, "/props", nil)
	if err != nil {
		p.Stop()
		return nil, err
	}
	info := Info{
		Context:     launch.Context,
		NativeTools: props.Get("chat_template_caps.supports_tools").Bool(),
		ForcesCalls: true,
		Vision:      props.Get("modalities.vision").Bool(),
	}
	if actual := props.Get("default_generation_settings.n_ctx").Int(); actual > 0 {
		info.Context = int(actual)
	}
	if !props.Get("chat_template_caps").Exists() { // an older build
		info.NativeTools = strings.Contains(props.Get("chat_template").Str, "tools")
	}
	for _, line := range p.recent.Lines() {
		if _, layers, found := strings.Cut(line, "offloaded "); found {
			info.Offload = layers
		}
	}
	return &llamaServer{p, info}, nil
}

func llamaArguments(launch Launch, help string) ([]string, error) {
	// An explicit context is one that --fit will not shrink.
	args := []string{"--model", launch.Weights, "--ctx-size", strconv.Itoa(launch.Context)}
	optional := func(flag string, values ...string) {
		if strings.Contains(help, flag) {
			args = append(append(args, flag), values...)
		}
	}
	optional("--jinja")
	optional("--no-webui")
	optional("--no-context-shift")
	optional("--parallel", "1")                                       // one slot has the whole context
	optional("--cache-ram", strconv.Itoa(catalog.PromptCacheGB*1000)) // the default is 8 GiB
	if launch.Projector != "" {
		args = append(args, "--mmproj", launch.Projector)
	}
	switch {
	case len(launch.RPC) > 0 && !strings.Contains(help, "--rpc"):
		return nil, errNoRPC
	case len(launch.RPC) > 0:
		args = append(args, "--rpc", strings.Join(launch.RPC, ","))
	case launch.Backend == CPU:
		optional("--device", "none")
		optional("--no-mmproj-offload")
		return args, nil
	}
	if !strings.Contains(help, "--fit") { // which otherwise chooses how many layers fit
		optional("--gpu-layers", "999")
	}
	return args, nil
}

var errNoRPC = errors.New("this engine cannot use RPC workers; set PERCH_ENGINE to a llama-server built with GGML_RPC=ON, and run `perch setup`")

// CheckRPC fails unless the engine can spread a model over RPC workers.
func (p Program) CheckRPC(ctx context.Context) error {
	if p.Kind == LlamaCpp {
		if help, _ := p.output(ctx, "--help"); strings.Contains(help, "--rpc") {
			return nil
		}
	}
	return errNoRPC
}

// Info implements [Server].
func (s *llamaServer) Info() Info { return s.info }
