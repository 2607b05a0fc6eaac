export async function request(path, { timeoutMs = 10000, ...options } = {}) {
  const response = await fetch(`api/${path}`, { signal: AbortSignal.timeout(timeoutMs), ...options });
  if (response.status === 401) location.reload();
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}

export const put = (path, body) =>
  request(path, {
    method: "PUT",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });

/** Run `task` again and again, one run at a time, while the page is in view. */
export async function poll(task, pauseMs, onError) {
  for (;;) {
    if (!document.hidden) await task().catch(onError);
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
  }
}
