#include "sections.hpp"

namespace hoist::cli {

// Work is green or blue, and waiting is red or near it. No lane is told by its colour alone.
Html style_sheet() {
  return Html::verbatim(R"css(
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --ink: #1b2330; --faint: #5d6878;
        --ground: #eef0f3; --rule: #d5d9e0; --caveat: #fff3cd }
@media (prefers-color-scheme: dark) {
  :root { --page: #12161c; --card: #1c222b; --ink: #e4e8ee; --faint: #9aa5b4;
          --ground: #262d38; --rule: #3d4654; --caveat: #453a14 }
}
* { box-sizing: border-box; margin: 0; print-color-adjust: exact }
body { max-width: 1200px; margin: auto; padding: 16px 20px; background: var(--page);
       color: var(--ink); font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
ul { padding: 0; list-style: none }
small, p, dt, footer, header ul, .axis { color: var(--faint) }
small { font-size: 12px; font-weight: 400 }
h1 { font-size: 18px }
h2 { font-size: 15px; margin-bottom: 4px }
h3 { font-size: 13px; margin: 6px 0 2px }
h2 small, h3 small { margin-left: 6px }
header { display: flex; flex-wrap: wrap; gap: 0 16px; align-items: baseline }
mark { margin-left: 8px; padding: 2px 8px; border-radius: 10px; color: inherit;
       background: var(--caveat) }
section, dl div, .caveat { margin-top: 10px; padding: 12px 16px; border-radius: 8px;
                           background: var(--card) }
.caveat { padding: 6px 16px; color: inherit; background: var(--caveat) }
footer { margin-top: 10px; font-size: 12px }

.verdict { display: grid; grid-template-columns: 3fr 2fr; gap: 8px 32px;
           border-left: 6px solid #cf3b3b }
.verdict.well { border-color: #23875a }
.verdict h2 { font-size: 24px; margin-bottom: 8px }
.verdict ol { padding-left: 20px }
.verdict ol li:first-child { font-weight: 600 }
.verdict p, .residents p { margin-top: 6px }
dl { display: flex; flex-wrap: wrap; gap: 0 10px }
dl div { flex: 1 1 140px; padding: 8px 16px }
dd { font-size: 20px; font-weight: 600; line-height: 1.25 }
dd small, .figure small { display: block }

.row { display: grid; grid-template-columns: 160px 1fr 88px; gap: 10px; margin-top: 3px }
.name, .figure { font-size: 13px; line-height: 20px }
.figure { text-align: right; font-variant-numeric: tabular-nums }
.lane { position: relative; height: 20px; background: var(--ground) }
.lane.tall { height: 40px }
.lane svg { position: absolute; width: 100%; height: 100%; fill: var(--hue); pointer-events: none }
.lane rect { pointer-events: auto }
.lane rect:hover { filter: brightness(1.25) }
.lane span { position: absolute; bottom: 0; padding-left: 2px; overflow: hidden; color: #fff;
             font-size: 11px; line-height: 20px; white-space: nowrap; text-overflow: ellipsis;
             pointer-events: none }
.lane hr { position: absolute; width: 100%; border: 0; border-top: 1px dashed var(--ink) }
.axis { position: relative; height: 18px; border-top: 1px solid var(--rule); font-size: 11px }
.axis span { position: absolute; padding-left: 3px; border-left: 1px solid var(--rule);
             white-space: nowrap }
.parts { display: flex; height: 20px }
.legend { display: flex; flex-wrap: wrap; gap: 0 16px; margin-top: 4px; font-size: 13px }
.legend i { display: inline-block; width: 10px; height: 10px; margin-right: 5px }
i { background: var(--hue) }

.compute { --hue: #23875a }  .copy { --hue: #2f74d0 }  .convert { --hue: #7a5cc6 }
.read, .write { --hue: #17879c }
.link { --hue: #cf3b3b }  .disk { --hue: #c8610e }  .conversion { --hue: #bd3d8c }
.no_room { --hue: #8f2c2c }  .unforeseen { --hue: #a07a08 }  .queue { --hue: #96604a }
.memory { --hue: #8296b3 }  .resident { --hue: #34558b }  .streamed { --hue: #7c9fd2 }
.spare { --hue: var(--rule) }

@media (max-width: 720px) {
  .verdict { grid-template-columns: 1fr }
  .row { grid-template-columns: 84px 1fr 76px; gap: 6px }
  .figure { white-space: nowrap }
  .lane span, .axis span:nth-child(even) { display: none }
}
)css");
}

}  // namespace hoist::cli
