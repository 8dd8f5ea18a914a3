package provision

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"perch/internal/local/download"
)

const defaultReleaseAPI = "https://api.github.com/repos/ggml-org/llama.cpp/releases"

type release struct {
	Tag    string  `json:"tag_name"`
	Assets []asset `json:"assets"`
}

type asset struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	Digest string `json:"digest"`
	URL    string `json:"browser_download_url"`
}

// latestRelease follows the latest release, which has no binaries, to the nightly build that it names.
func latestRelease(ctx context.Context, client *http.Client, api string) (release, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	get := func(address string) (body []byte, err error) {
		err = download.Retry{Attempts: 3}.Do(ctx, func() (bool, error) {
			response, err := download.Send(ctx, client, http.MethodGet, address, http.Header{"Accept": {"application/vnd.github+json, */*"}})
			if status, ok := errors.AsType[*download.StatusError](err); err != nil && (!ok || status.Code < 500) {
				err = download.Permanent(err) // another source is quicker than a wait
			}
			if err != nil {
				return false, err
			}
			defer response.Body.Close()
			body, err = io.ReadAll(io.LimitReader(response.Body, 8<<20))
			return false, err
		})
		return body, err
	}
	describe := func(path string) (found release, err error) {
		data, err := get(strings.TrimRight(api, "/") + path)
		if err == nil {
			err = json.Unmarshal(data, &found)
		}
		return found, err
	}
	latest, err := describe("/latest")
	pointer := slices.IndexFunc(latest.Assets, func(a asset) bool { return a.Name == "nightly-tag.txt" })
	if err != nil || pointer < 0 {
		return latest, err
	}
	tag, err := get(latest.Assets[pointer].URL)
	if err != nil {
		return release{}, err
	}
	return describe("/tags/" + url.PathEscape(strings.TrimSpace(string(tag))))
}

// platforms has, by system and backend, a pattern for that part of an asset's name.
var platforms = map[string]string{
	"linux/cpu": "ubuntu", "linux/vulkan": "ubuntu-vulkan", "linux/cuda": `ubuntu-cuda-[\d.]+`,
	"windows/cpu": "win-cpu", "windows/vulkan": "win-vulkan", "windows/cuda": `win-cuda-[\d.]+`,
	"darwin/cpu": "macos", "darwin/metal": "macos",
}

// chooseAssets returns the build for a system and, for CUDA, its runtime. Of
// several CUDA versions it takes the oldest, which the most drivers run.
func chooseAssets(assets []asset, goos, goarch, backend string) []asset {
	platform := platforms[goos+"/"+backend]
	pattern := regexp.MustCompile(`^llama-[^-]+(-bin-` + platform + `-` + strings.Replace(goarch, "amd64", "x64", 1) + `)\.(tar\.gz|zip)$`)
	for _, build := range slices.SortedFunc(slices.Values(assets), func(a, b asset) int { return cmp.Compare(a.Name, b.Name) }) {
		match := pattern.FindStringSubmatch(build.Name)
		if match == nil {
			continue
		}
		chosen := []asset{build}
		for _, runtime := range assets {
			if strings.HasPrefix(runtime.Name, "cudart-") && strings.Contains(runtime.Name, match[1]+".") && filepath.IsLocal(runtime.Name) {
				chosen = append(chosen, runtime)
			}
		}
		return chosen
	}
	return nil
}
