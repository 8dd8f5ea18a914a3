package setupmcp

import (
	"context"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"perch/internal/control"
	"perch/internal/local/hardware"
	"perch/internal/local/install"
)

type arguments = map[string]*jsonschema.Schema

func (s *server) addTools() {
	targetDir := func() *jsonschema.Schema {
		return text("The folder of models, which need not exist yet. By default that of the last install, or " + install.DefaultDir + ".")
	}
	const anyModel = "a catalog id, owner/repo or owner/repo:QUANT on the Hugging Face hub, or the path of a GGUF file"
	reads := func(title string, network bool) *mcp.ToolAnnotations {
		return &mcp.ToolAnnotations{Title: title, ReadOnlyHint: true, IdempotentHint: true, OpenWorldHint: &network}
	}
	acts := func(title string, network bool) *mcp.ToolAnnotations {
		return &mcp.ToolAnnotations{Title: title, DestructiveHint: new(false), IdempotentHint: true, OpenWorldHint: &network}
	}

	add(s, mcp.Tool{
		Name: "detect_hardware", Annotations: reads("Detect the hardware", false),
		Description: "Reports this machine's memory, free disk, CPU and GPUs. Call it first, and then recommend_models.",
	}, arguments{"target_dir": targetDir()}, s.detectHardware)

	add(s, mcp.Tool{
		Name: "recommend_models", Annotations: reads("Recommend a model", true),
		Description: "Lists the models that fit this machine, each with its download size, memory, estimated speed and a reason, and recommends one. " +
			"Tell the user that model, its size and its folder, and ask before you call install.",
	}, arguments{
		"target_dir":    targetDir(),
		"include_unfit": flag("Also list the models that do not fit, with the reason.", false),
		"model":         text("Judge only this model: " + anyModel + "."),
	}, s.recommendModels)

	add(s, mcp.Tool{
		Name: "install", Annotations: acts("Install a model", true),
		Description: "Downloads a model, which may be many gigabytes, and an engine, and then starts it. Ask the user first. " +
			"The install runs in the background and outlives this server; follow it with status. Calling install again resumes one that failed or was interrupted.",
	}, arguments{
		"model":        text("The model: " + anyModel + ". By default the unfinished, the installed or else the recommended one."),
		"target_dir":   targetDir(),
		"model_dir":    text("A folder that holds, or is to hold, this model's files, in place of one inside target_dir."),
		"backend":      choice("What to compute on. auto tries CUDA, then Vulkan, then the CPU; on Apple silicon, Metal.", install.Backends...),
		"port":         bounded("integer", "The port of the model's APIs. By default 8000, or the next free one.", 1, 65535),
		"start":        flag("Start the model once it is installed.", true),
		"wait_seconds": withDefault(bounded("number", "Wait this long for the install to end, reporting progress.", 0, 86400), 0),
	}, s.install)

	add(s, mcp.Tool{
		Name: "start", Annotations: acts("Start the model", false),
		Description: `Starts the installed model in the background, and returns its state and URLs. It can answer once server.state is "ready".`,
	}, arguments{
		"open_browser": flag("Open the dashboard on the user's desktop, signed in.", false),
		"wait_seconds": withDefault(bounded("number", "Wait this long for the model to be ready, reporting progress.", 0, 7200), 0),
	}, s.start)

	add(s, mcp.Tool{
		Name: "stop", Annotations: acts("Stop the model", false),
		Description: "Stops the model and its engine, which frees their memory. The files stay, and an install goes on.",
	}, arguments{}, s.stop)

	add(s, mcp.Tool{
		Name: "status", Annotations: reads("Show the status", false),
		Description: "Reports the installed model and its engine, the install's progress, and the server's state, URLs, model id and speed. " +
			`install.phase is build, download, ready, started, error or interrupted; server.state is stopped, loading or ready.`,
	}, arguments{}, s.status)

	add(s, mcp.Tool{
		Name: "logs", Annotations: reads("Read a log", false),
		Description: "Returns the end of a log: the engine's (server), the install's, or that of fetching the engine and importing weights (build).",
	}, arguments{
		"which": choice("The log to read.", "server", "install", "build", "daemon"),
		"lines": withDefault(bounded("integer", "How many lines.", 1, control.MaxLogLines), control.DefaultLogLines),
	}, s.logs)
}

type modelQuery struct {
	TargetDir    string `json:"target_dir"`
	IncludeUnfit bool   `json:"include_unfit"`
	Model        string `json:"model"`
}

func (s *server) detectHardware(ctx context.Context, _ *mcp.CallToolRequest, in modelQuery) (hardware.Machine, error) {
	advisor, err := install.NewAdvisor(ctx, s.control.Home, in.TargetDir)
	if err != nil {
		return hardware.Machine{}, err
	}
	return advisor.Machine, nil
}

func (s *server) recommendModels(ctx context.Context, _ *mcp.CallToolRequest, in modelQuery) (install.Advice, error) {
	advisor, err := install.NewAdvisor(ctx, s.control.Home, in.TargetDir)
	if err != nil {
		return install.Advice{}, err
	}
	return advisor.Advise(ctx, in.Model, in.IncludeUnfit)
}

func (s *server) status(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (control.Status, error) {
	return s.control.Status(ctx)
}

func (s *server) stop(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (control.Status, error) {
	if err := s.control.StopModel(ctx); err != nil {
		return control.Status{}, err
	}
	return s.control.Status(ctx)
}

type logQuery struct {
	Which string `json:"which"`
	Lines int    `json:"lines"`
}

func (s *server) logs(_ context.Context, _ *mcp.CallToolRequest, in logQuery) (control.Log, error) {
	return control.ReadLog(s.control.Home.Log(in.Which), in.Lines)
}
