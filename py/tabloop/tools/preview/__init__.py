"""Shows a worktree's page, to the model and in the Preview tab. The JavaScript half is static/preview/."""

from tabloop.tools.base import Output, ToolContext, tool


@tool(read_only=True)
async def preview(context: ToolContext, path: str = "", width: int = 1280, script: str = "") -> Output:
    """Render an HTML or Markdown file, or a Vite app's index.html, offline. Runs script (JavaScript; may \
await and return) in it, then gives a picture, its text and its console. A phone's width is 390."""
    from tabloop.tools.preview.capture import capture

    return await capture(context, path, width, script)
