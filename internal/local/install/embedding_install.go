package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"perch/internal/home"
	"perch/internal/local/bert"
	"perch/internal/local/download"
	"perch/internal/local/engine"
	"perch/internal/local/hub"
	"perch/internal/local/provision"
	"perch/internal/logfile"
	"perch/internal/plain"
	"perch/internal/proc"
	"perch/internal/statefile"
)

func embeddingLock(h home.Home) string { return h.State("embedding.lock") }

// FetchingEmbedding reports whether some process is in [InstallEmbedding].
func FetchingEmbedding(h home.Home) bool { return proc.Alive(embeddingLock(h)) }

// InstallEmbedding gets what is missing of the embedding model and of an engine
// for it. It leaves the chat model's install, and its progress, as they are.
func InstallEmbedding(ctx context.Context, h home.Home, ui UI) error {
	if FetchingEmbedding(h) {
		ui.Say("Waiting for another process, which is getting the embedding model…")
	}
	release, err := proc.Lock(ctx, embeddingLock(h), 24*time.Hour)
	if err != nil {
		return err
	}
	defer release()
	if e, err := LoadEmbedding(h); err == nil && cmp.Or(os.Getenv("PERCH_ENGINE"), e.EnginePath) == e.EnginePath {
		return nil
	}
	in := embeddingInstaller{home: h, ui: ui}
	if in.record, err = loadEmbeddingIfAny(h); err != nil {
		return err
	}
	if in.Advisor, err = NewAdvisor(ctx, h, ""); err != nil {
		return err
	}
	in.hub.Retry.Notify = ui.Say
	return in.install(ctx)
}

type embeddingInstaller struct {
	*Advisor
	home   home.Home
	ui     UI
	record Embedding
}

func (in *embeddingInstaller) install(ctx context.Context) (err error) {
	if !in.record.Agreed {
		question := fmt.Sprintf("Download %s (%s), and an engine if there is none?", EmbeddingRepo, EmbeddingSize)
		in.record.Agreed, err = in.ui.Confirm(ctx, question)
		if !in.record.Agreed {
			return cmp.Or(err, errors.New("nothing was downloaded, and search stays lexical"))
		}
	}
	if !exists(in.record.Weights) {
		if err := in.obtain(ctx); err != nil {
			return err
		}
	}
	if err := in.chooseEngine(ctx); err != nil {
		return err
	}
	return statefile.Save(embeddingFile(in.home), embeddingVersion, in.record)
}

// list describes the checkpoint's files, in the order of [bert.Files].
func (in *embeddingInstaller) list(ctx context.Context) (files []hub.File, err error) {
	listed, err := in.hub.List(ctx, EmbeddingRepo, bert.Files)
	if refusal, refused := errors.AsType[*hub.RefusedError](err); refused {
		return nil, errors.New(refusal.Why + embeddingMend)
	}
	if errors.Is(err, hub.ErrOffline) {
		return nil, errors.New("HF_HUB_OFFLINE is set, and " + EmbeddingRepo + " is not in the hub's cache; unset it")
	}
	if err != nil {
		return nil, err
	}
	for _, name := range bert.Files {
		i := slices.IndexFunc(listed, func(f hub.File) bool { return f.Path == name })
		if i < 0 {
			return nil, fmt.Errorf("the hub lists no %s in %s%s", name, EmbeddingRepo, embeddingMend)
		}
		file, err := in.hub.Describe(ctx, EmbeddingRepo, listed[i])
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

const embeddingMend = "; set HF_ENDPOINT to a hub that serves it, or name an endpoint as search.embeddings in config.yaml"

func (in *embeddingInstaller) chooseEngine(ctx context.Context) error {
	override := in.supplier.Override
	if override == "" && exists(in.record.EnginePath) {
		return nil
	}
	in.record.Engine, in.record.EnginePath = "", ""
	if exists(in.installed.EnginePath) && (override == "" || override == in.installed.EngineOverride) {
		return nil
	}
	release, err := lockInstalls(ctx, in.home) // an install fetches into the same folder
	if err != nil {
		return err
	}
	defer release()
	log, err := logfile.Open(in.home.Log("build"))
	if err != nil {
		return err
	}
	defer log.Close()
	in.supplier.Log, in.supplier.Say = log, in.say
	traits := engine.Traits{Name: EmbeddingRepo, Architecture: bert.Architecture}
	choice, err := in.supplier.Choose(ctx, provision.Need{Model: traits, Engine: provision.Auto, Backend: engine.CPU})
	if err != nil {
		return err
	}
	in.say("Engine: %s.", choice.Why)
	in.record.Engine, in.record.EnginePath = choice.Kind, choice.Path
	return nil
}

func (in *embeddingInstaller) say(format string, args ...any) {
	in.ui.Say(plain.Line(fmt.Sprintf(format, args...)))
}

// obtain downloads the checkpoint, and keeps only its conversion.
func (in *embeddingInstaller) obtain(ctx context.Context) (err error) {
	checkpoint := &folder{dir: in.home.Runtime("embedding", "checkpoint"), Repo: EmbeddingRepo}
	if checkpoint.Weights, err = in.list(ctx); err != nil {
		return err
	}
	in.say("Downloading %s, for tool search…", EmbeddingRepo)
	if err := in.download(ctx, checkpoint); err != nil {
		return err
	}
	model, err := bert.Convert(os.DirFS(checkpoint.dir))
	if err != nil {
		err = fmt.Errorf("cannot convert %s: %w%s", EmbeddingRepo, err, embeddingMend)
		return errors.Join(err, os.RemoveAll(checkpoint.dir))
	}
	statefile.Sweep(in.record.Weights)
	if err := statefile.WriteFile(in.record.Weights, model); err != nil {
		return err // the download is kept
	}
	return os.RemoveAll(checkpoint.dir)
}

func (in *embeddingInstaller) download(ctx context.Context, checkpoint *folder) error {
	var done atomic.Int64
	var rate meter
	defer every(reportEvery, func(now time.Time) {
		in.ui.Show(Progress{Done: done.Load(), Total: totalSize(checkpoint.Weights), Rate: rate.update(now, done.Load())})
	})()
	for _, file := range checkpoint.Weights {
		before := done.Load()
		if !download.Holds(ctx, checkpoint.path(file.Path), checkpoint.target(file)) {
			if _, err := in.get(ctx, checkpoint, file, 0, func(have int64) { done.Store(before + have) }); err != nil {
				return err
			}
		}
		done.Store(before + file.Size)
	}
	return nil
}
